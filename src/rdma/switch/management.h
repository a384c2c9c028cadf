// What can be asked of a switch. The management socket and `cnuas switch` both come from this one list.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "rdma/fabric/setting.h"
#include "rdma/switch/switch.h"

namespace cnuas::rdma {

struct SwitchParameter {
  using Kind = SettingKind;

  std::string_view name;  // "port"
  std::string_view help;
  Kind kind = Kind::kText;
  bool required = true;  // on a command line the required ones are positional, and the others are --NAME
};

struct SwitchCommand {
  std::string_view name;  // "ports", "counters", "link", ...
  std::string_view summary;
  std::vector<SwitchParameter> parameters;
  bool changes_state = false;
  // `arguments` is an object with a member per parameter; other members are ignored. The result is an
  // object. Throws InputError.
  nlohmann::json (*run)(Switch& device, const nlohmann::json& arguments) = nullptr;
  // The result for a terminal, ending in a newline.
  std::string (*render)(const nlohmann::json& result) = nullptr;
};

const std::vector<SwitchCommand>& switch_commands();

// With a member for each of dcb_settings(), in the form that it takes.
nlohmann::json describe_dcb(const Dcb& dcb);

// Runs {"command": NAME, PARAMETER: VALUE, ...}. Throws InputError, also for a member that it does not know.
nlohmann::json run_switch_request(Switch& device, const nlohmann::json& request);

// The same, from text to text: {"ok": true, "result": ...} or {"ok": false, "error": WORDS}.
std::string answer_switch_line(Switch& device, std::string_view line);

}  // namespace cnuas::rdma
