// All that can be asked of a running lab. Each operation is defined once, and every face is made from that.
//
// On the control socket a request is {"operation": NAME, "arguments": {...}}, and its reply is either
// {"result": {...}} or {"error": WORDS, "kind": "input" or "failure"}.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace cnuas::lab {

class Lab;

struct Parameter {
  enum class Kind { kText, kInteger, kNumber, kBoolean };
  // On a command line the last is --NAME, and the others are positional.
  enum class Use { kRequired, kOptional, kNamed };

  std::string name;
  std::string help;
  Kind kind = Kind::kText;
  Use use = Use::kRequired;
};

struct Operation {
  std::string name;  // the command's words: "switch ports"
  std::string summary;
  std::vector<Parameter> parameters;
  bool changes_state = false;
  // Runs on the data thread. The arguments have been checked against `parameters`, and the result is an
  // object, or for `bmc list` an array. Throws InputError or Failure.
  std::function<nlohmann::json(Lab& lab, const nlohmann::json& arguments)> run;
  // The result for a terminal. An operation without this is a step of a hand-written command.
  std::function<std::string(const nlohmann::json& result)> render;
};

// A group ("switch") comes before its members ("switch ports").
const std::vector<Operation>& operations();

// Each subject's file adds its own.
void add_activity_operations(std::vector<Operation>& all);
void add_bmc_operations(std::vector<Operation>& all);
void add_gpu_operations(std::vector<Operation>& all);
void add_lab_operations(std::vector<Operation>& all);
void add_fault_operations(std::vector<Operation>& all);
void add_link_operations(std::vector<Operation>& all);
void add_guest_operations(std::vector<Operation>& all);
void add_nic_operations(std::vector<Operation>& all);
void add_shelf_operations(std::vector<Operation>& all);
void add_subnet_operations(std::vector<Operation>& all);
void add_switch_operations(std::vector<Operation>& all);
void add_why_operations(std::vector<Operation>& all);

// Gives the reply to one line from the control socket, whatever it holds.
std::string serve_request(Lab& lab, std::string_view line);
// Its steps, for a host of a split lab. The first throws InputError, and its result has both members.
nlohmann::json read_request(std::string_view line);
const Operation& operation_of(const nlohmann::json& request);
// The reply that holds what `work` gives or throws.
std::string reply_from(const std::function<nlohmann::json()>& work);
std::string error_reply(std::string_view words, bool is_bad_input);

// Bytes that are not UTF-8, as in some file names, become U+FFFD. With no indent it is one line.
std::string json_text(const nlohmann::json& value, int indent = -1);
// A value as a cell of a table: text without its quotes, and "-" for nothing.
std::string cell_text(const nlohmann::json& value);
// A table of the given members of each object, under their names in capitals.
std::string render_rows(const nlohmann::json& objects, const std::vector<std::string>& members);

}  // namespace cnuas::lab
