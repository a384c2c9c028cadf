// `cnuas fault`.
#include <nlohmann/json.hpp>

#include "lab/control/log.h"
#include "lab/fabric/faults.h"
#include "lab/service/descriptions.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using rdma::FaultReport;
using Use = Parameter::Use;

constexpr std::array kFaultStates{"waiting", "active", "over"};
constexpr std::array<std::pair<const char*, std::uint64_t FaultReport::*>, 9> kCounters{
    {{"seen", &FaultReport::seen},
     {"dropped", &FaultReport::dropped},
     {"corrupted", &FaultReport::corrupted},
     {"duplicated", &FaultReport::duplicated},
     {"reordered", &FaultReport::reordered},
     {"delayed", &FaultReport::delayed},
     {"link_downs", &FaultReport::link_downs},
     {"failed_verbs", &FaultReport::failed_verbs},
     {"broken_qps", &FaultReport::broken_qps}}};

json describe(const Faults::Standing& fault) {
  const FaultReport& report = *fault.report;
  json description = describe_fault(fault.adapter.blade->name, fault.adapter.index, report.spec);
  description["id"] = report.id;
  description["state"] = kFaultStates.at(static_cast<std::size_t>(report.state));
  for (const auto& [name, counter] : kCounters) description["counters"][name] = report.*counter;
  return description;
}

// All, or those of the blade and with the id that the arguments give.
std::vector<Faults::Standing> chosen_faults(Lab& lab, const json& arguments) {
  const BladePlan* blade = arguments.contains("blade")
                               ? &lab.blades().named(arguments["blade"].get<std::string>()).plan()
                               : nullptr;
  std::vector<Faults::Standing> faults = lab.fabric().faults().all();
  std::erase_if(faults, [&](const Faults::Standing& fault) {
    return (blade != nullptr && fault.adapter.blade != blade) ||
           (arguments.contains("id") && arguments["id"] != fault.report->id);
  });
  if (faults.empty() && arguments.contains("id"))
    throw InputError("there is no fault {}{}; see `cnuas fault list`", arguments["id"].dump(),
                     blade != nullptr ? " on that blade" : "");
  return faults;
}

json list_faults(Lab& lab, const json& arguments) {
  json faults = json::array();
  for (const Faults::Standing& fault : chosen_faults(lab, arguments)) faults.push_back(describe(fault));
  return {{"faults", std::move(faults)}};
}

// One that is to strike later may name a queue pair that is yet to be made.
void check_qp_exists(AdapterRef adapter, const rdma::FaultSpec& spec) {
  if (spec.qp == rdma::FaultSpec::kEveryQp || spec.nth || spec.after != Duration{}) return;
  if (const auto qp = adapter.nic().find_qp(spec.qp); !qp || qp->destroyed)
    throw InputError("{} has no queue pair {:#x}; `cnuas nic {}` lists them", adapter.name(), spec.qp,
                     adapter.blade->name);
}

json add(Lab& lab, const json& arguments) {
  const BladePlan& blade = lab.blades().named(arguments["blade"].get<std::string>()).plan();
  const AdapterRef adapter =
      lab.fabric().adapter(blade, index_of_adapter(blade, arguments.value("device", name_of_adapter(0))));
  rdma::FaultSpec spec;
  for (const rdma::Setting<rdma::FaultSpec>& setting : rdma::fault_settings()) {
    if (const auto value = arguments.find(setting.name); value != arguments.end())
      spec.set(setting,
               value->is_number_float() ? fmt::format("{}", value->get<double>()) : cell_text(*value));
  }
  spec.check();
  check_qp_exists(adapter, spec);
  const std::string options = spec.options();
  const std::uint32_t id = lab.fabric().faults().add(adapter, std::move(spec));
  log_line(fmt::format("fault {} on {}: {}", id, adapter.name(), options));
  return describe(chosen_faults(lab, {{"id", id}}).front());
}

json clear(Lab& lab, const json& arguments) {
  json cleared = list_faults(lab, arguments)["faults"];
  for (const Faults::Standing& fault : chosen_faults(lab, arguments)) lab.fabric().faults().remove(fault);
  return {{"cleared", std::move(cleared)}};
}

std::string render_faults(json faults) {
  for (json& fault : faults) {
    std::string so_far;
    for (const auto& [name, counter] : kCounters) {
      if (const json& value = fault["counters"][name]; value != 0)
        so_far += fmt::format(", {} {}", name, value.dump());
    }
    fault["so_far"] = so_far.empty() ? "-" : so_far.substr(2);
  }
  return render_rows(faults, {"id", "blade", "device", "options", "state", "so_far"});
}

std::string render_fault_list(const json& result) {
  return result["faults"].empty() ? "No fault is set.\n" : render_faults(result["faults"]);
}

std::string render_added(const json& fault) {
  return fmt::format("Fault {} is set on {} {}: {}\n", cell_text(fault["id"]), cell_text(fault["blade"]),
                     cell_text(fault["device"]), cell_text(fault["options"]));
}

std::string render_cleared(const json& result) {
  return result["cleared"].empty() ? "No fault was set.\n" : "Cleared:\n" + render_faults(result["cleared"]);
}

}  // namespace

void add_fault_operations(std::vector<Operation>& all) {
  const Parameter only_blade{"blade", "Only this blade's", Parameter::Kind::kText, Use::kOptional};
  const Parameter only_id{"id", "Only the fault with this number", Parameter::Kind::kInteger, Use::kNamed};
  std::vector<Parameter> settings{
      {"blade", "A blade's name, such as a0"},
      {"device", "One of its adapters, if not rxe0", Parameter::Kind::kText, Use::kNamed}};
  for (const rdma::Setting<rdma::FaultSpec>& setting : rdma::fault_settings())
    settings.push_back(
        {std::string(setting.name), std::string(setting.help), parameter_kind_of(setting.kind), Use::kNamed});

  all.push_back({"fault",
                 "Break a blade's link or adapter on purpose, or list the faults",
                 {},
                 false,
                 list_faults,
                 render_fault_list});
  all.push_back({"fault add", "Set a fault on a blade's link or adapter", settings, true, add, render_added});
  all.push_back({"fault list",
                 "Show the faults, and what each has done",
                 {only_blade},
                 false,
                 list_faults,
                 render_fault_list});
  all.push_back(
      {"fault clear", "Remove all faults, or some", {only_blade, only_id}, true, clear, render_cleared});
}

}  // namespace cnuas::lab
