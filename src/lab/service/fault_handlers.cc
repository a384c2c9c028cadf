#include "lab/control/fault_operations.h"
#include "lab/control/log.h"
#include "lab/fabric/faults.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

// A copy, which outlasts the fault.
struct FaultReading {
  explicit FaultReading(const Faults::Standing& fault)
      : blade(fault.adapter.blade), adapter(fault.adapter.index), report(*fault.report) {}

  FaultStatus describe() const {
    return {.planned = {describe_fault(blade->name, adapter, report.spec)},
            .id = report.id,
            .state = report.state,
            .counters = {report.seen, report.dropped, report.corrupted, report.duplicated, report.reordered,
                         report.delayed, report.link_downs, report.failed_verbs, report.broken_qps}};
  }

  const BladePlan* blade;
  std::size_t adapter;
  rdma::FaultReport report;
};

std::vector<FaultStatus> describe_faults(const std::vector<FaultReading>& readings) {
  std::vector<FaultStatus> faults;
  faults.reserve(readings.size());
  for (const FaultReading& reading : readings) faults.push_back(reading.describe());
  return faults;
}

// All, or those of that blade and with that id.
std::vector<Faults::Standing> chosen_faults(Lab& lab, const Blade* blade, std::optional<std::int64_t> id) {
  std::vector<Faults::Standing> faults = lab.fabric().faults().all();
  std::erase_if(faults, [&](const Faults::Standing& fault) {
    return (blade != nullptr && fault.adapter.blade != &blade->plan()) || (id && *id != fault.report->id);
  });
  if (faults.empty() && id)
    throw InputError("there is no fault {}{}; see `cnuas fault list`", *id,
                     blade != nullptr ? " on that blade" : "");
  return faults;
}

Sliced<FaultList> list_faults(Request& request) {
  const auto faults = chosen_faults(request.lab, request.blade_if_given(), std::nullopt);
  const std::vector<FaultReading> readings(faults.begin(), faults.end());
  co_await request.leave_data_thread();
  co_return FaultList{describe_faults(readings)};
}

Sliced<ClearedFaults> clear_faults(Request& request) {
  const auto faults = chosen_faults(request.lab, request.blade_if_given(), request.arguments.integer("id"));
  const std::vector<FaultReading> readings(faults.begin(), faults.end());
  for (const Faults::Standing& fault : faults) request.lab.fabric().faults().remove(fault);
  co_await request.leave_data_thread();
  co_return ClearedFaults{describe_faults(readings)};
}

// One that is to strike later may name a queue pair that is yet to be made.
void check_qp_exists(AdapterRef adapter, const rdma::FaultSpec& spec) {
  if (spec.qp == rdma::FaultSpec::kEveryQp || spec.nth || spec.after != Duration{}) return;
  if (const auto qp = adapter.nic().find_qp(spec.qp); !qp || qp->destroyed)
    throw InputError("{} has no queue pair {:#x}; `cnuas nic {}` lists them", adapter.name(), spec.qp,
                     adapter.blade->name);
}

FaultStatus add_fault(Request& request) {
  const Blade& blade = request.blade();
  const AdapterRef adapter = request.lab.fabric().adapter(blade.plan(), request.adapter_of(blade));
  rdma::FaultSpec spec;
  for (const rdma::Setting<rdma::FaultSpec>& setting : rdma::fault_settings()) {
    if (const Scalar* value = request.arguments.given(setting.key()))
      spec.set(setting,
               value->type == Scalar::Type::kNumber ? fmt::format("{}", value->number) : value->as_typed());
  }
  spec.check();
  check_qp_exists(adapter, spec);
  const std::string options = spec.options();
  const std::uint32_t id = request.lab.fabric().faults().add(adapter, std::move(spec));
  log_line(fmt::format("fault {} on {}: {}", id, adapter.name(), options));
  return FaultReading(chosen_faults(request.lab, &blade, id).front()).describe();
}

}  // namespace

void add_fault_handlers(Handlers& all) {
  all.add("fault", list_faults);
  all.add("fault add", add_fault);
  all.add("fault list", list_faults);
  all.add("fault clear", clear_faults);
}

}  // namespace cnuas::lab
