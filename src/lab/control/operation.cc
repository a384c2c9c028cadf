#include "lab/control/operation.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::lab {
namespace {

// A mistake here would show only in a split lab, so every program refuses to start with one.
void check_scope(const Operation& operation) {
  if (operation.scope == Scope::kUnstated) throw Failure("the operation '{}' needs a .scope", operation.name);
  if (operation.scope == Scope::kThisHost || operation.merge) return;
  for (const Parameter& parameter : operation.parameters) {
    if (parameter.required && parameter.key() == argument_of(operation.scope)) return;
  }
  throw Failure("the operation '{}' needs a .merge, since every host can serve it", operation.name);
}

}  // namespace

std::string_view argument_of(Scope scope) {
  switch (scope) {
    case Scope::kBlade:
    case Scope::kFault: return "blade";
    case Scope::kSwitch: return "switch";
    case Scope::kRack: return "rack";
    default: return "";
  }
}

const std::vector<Operation>& operations() {
  static const std::vector<Operation> kAll = [] {
    std::vector<Operation> all;
    add_lab_operations(all);
    add_activity_operations(all);
    add_blade_operations(all);
    add_nic_operations(all);
    add_why_operations(all);
    add_fault_operations(all);
    add_switch_operations(all);
    add_subnet_operations(all);
    add_shelf_operations(all);
    add_bmc_operations(all);
    add_gpu_operations(all);
    add_link_operations(all);
    for (const Operation& operation : all) check_scope(operation);
    return all;
  }();
  return kAll;
}

const Operation& operation_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Operation& operation : operations()) {
    if (operation.name == name) return operation;
    names.emplace_back(operation.name);
  }
  throw InputError("there is no operation {}; {}", quote_word(name), suggest_spelling(name, names));
}

Parameter required_text(const char* name, const char* help) {
  return {name, help, Parameter::Kind::kText, true};
}
Parameter blade_parameter() { return required_text("BLADE", "A blade's name, such as a0"); }
Parameter device_parameter() {
  return {"--device", "One of its adapters, if not rxe0", Parameter::Kind::kText};
}
Parameter rack_parameter() { return required_text("RACK", "A rack's name, such as a"); }

}  // namespace cnuas::lab
