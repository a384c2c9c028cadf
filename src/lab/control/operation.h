// All that can be asked of a running lab. Each operation is described once, and its command, its REST route,
// its schema and its way through a split lab all come from that. The daemon's handlers are in lab/service.
#pragma once

#include "base/parameter.h"
#include "base/result_type.h"

namespace cnuas::lab {

struct HostResults;

// Which hosts of a split lab serve an operation. If the argument that a scope goes by is left out, every host
// does.
enum class Scope {
  kUnstated,
  kThisHost,   // the host that was asked
  kEveryHost,  // all of them, and their results are merged
  kBlade,      // the host of the argument 'blade'
  kSwitch,     // the host of 'switch'
  kRack,       // the host of 'rack'
  kFault,      // the host of 'blade', or else of the fault 'id'
};

// The key of the argument that a scope goes by, or nothing.
std::string_view argument_of(Scope scope);

struct Operation {
  std::string name;  // the command's words: "switch ports"
  std::string summary;
  std::vector<Parameter> parameters;  // each a text, an integer, a number or a flag
  bool changes_state = false;
  // An operation whose result is unrendered() has no command or route; it is a step of a hand-written
  // command.
  ResultType result;
  Scope scope = Scope::kUnstated;
  // Needed if every host can serve it; see merge.h.
  std::function<void(HostResults&)> merge;
};

// A group ("switch") comes before its members ("switch ports").
const std::vector<Operation>& operations();
// Throws InputError, with a suggestion.
const Operation& operation_named(std::string_view name);

// Each subject's file adds its own.
void add_activity_operations(std::vector<Operation>& all);
void add_blade_operations(std::vector<Operation>& all);
void add_bmc_operations(std::vector<Operation>& all);
void add_fault_operations(std::vector<Operation>& all);
void add_gpu_operations(std::vector<Operation>& all);
void add_lab_operations(std::vector<Operation>& all);
void add_link_operations(std::vector<Operation>& all);
void add_nic_operations(std::vector<Operation>& all);
void add_shelf_operations(std::vector<Operation>& all);
void add_subnet_operations(std::vector<Operation>& all);
void add_switch_operations(std::vector<Operation>& all);
void add_why_operations(std::vector<Operation>& all);

// Parameters that many operations share.
Parameter required_text(const char* name, const char* help);
Parameter blade_parameter();
Parameter device_parameter();
Parameter rack_parameter();

}  // namespace cnuas::lab
