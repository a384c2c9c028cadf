#include "api/metrics.h"

#include <fmt/format.h>

#include "api/http.h"
#include "api/routes.h"
#include "base/json.h"
#include "lab/control/activity_operations.h"
#include "lab/control/blade_operations.h"
#include "lab/control/fault_operations.h"
#include "lab/control/gpu_operations.h"
#include "lab/control/shelf_operations.h"
#include "lab/control/why_operations.h"

namespace cnuas::api {
namespace {

// The format's three escapes. Text from the daemon is valid UTF-8 already.
std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string label(std::string_view name, std::uint64_t value) {
  return fmt::format("{}=\"{}\"", name, value);
}

// The samples of one metric, which the format wants together. A name that ends in _total is a counter's.
class Family {
 public:
  Family(std::string_view name, std::string_view help) : name_(fmt::format("cnuas_{}", name)), help_(help) {}

  void add(std::string_view labels, std::uint64_t value) { add_line(labels, fmt::format_int(value).c_str()); }
  void add_real(std::string_view labels, double value) { add_line(labels, Scalar(value).as_typed()); }

  void append_to(std::string& text) const {
    if (samples_.empty()) return;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_,
                        name_.ends_with("_total") ? "counter" : "gauge");
    text += samples_;
  }

 private:
  void add_line(std::string_view labels, std::string_view value) {
    samples_ += name_;
    if (!labels.empty()) samples_.append("{").append(labels).append("}");
    samples_.append(" ").append(value).append("\n");
  }

  std::string name_;
  std::string_view help_;
  std::string samples_;
};

class Exposition {
 public:
  Family& family(const std::string& name, std::string_view help) {
    return families_.try_emplace(name, name, help).first->second;
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) family.append_to(all);
    return all;
  }

 private:
  std::map<std::string, Family> families_;
};

// Drops are one family with a reason, and a reason appears once it has been counted.
template <typename Counter>
class CounterFamilies {
 public:
  CounterFamilies(Exposition& metrics, std::string_view device) {
    for (const CounterRow<Counter>& row : kCounterTable<Counter>) {
      families_.push_back(row.is_drop()
                              ? &metrics.family(fmt::format("{}_drops_total", device), "frames dropped")
                              : &metrics.family(fmt::format("{}_{}_total", device, row.name), row.meaning));
      reasons_.push_back(row.is_drop() ? "," + label("reason", row.name.substr(row.name.find('_') + 1)) : "");
    }
  }

  void add(const std::string& labels, const lab::CounterValues& values) {
    for (std::size_t index = 0; index < families_.size(); ++index) {
      if (reasons_[index].empty()) {
        families_[index]->add(labels, values.at(index));
      } else if (values.at(index) != 0) {
        families_[index]->add(labels + reasons_[index], values[index]);
      }
    }
  }

 private:
  std::vector<Family*> families_;
  std::vector<std::string> reasons_;
};

class Collector {
 public:
  explicit Collector(const lab::LabDirectory& directory) : directory_(directory) {}

  std::string collect() {
    metrics_.family("up", "whether the lab answers").add("", 1);
    const auto samples = ask<lab::Samples>("samples");
    add_switches(samples.switches);
    add_adapters(samples.adapters);
    add_blades();
    add_accelerators();
    add_trouble();
    add_shelves();
    return metrics_.text();
  }

 private:
  template <typename Result>
  Result ask(const char* operation, const NamedValues& arguments = {}) const {
    return from_json<Result>(call_lab(directory_, operation, arguments));
  }

  void add_switches(const std::vector<lab::SwitchSample>& switches) {
    Family& links = metrics_.family("switch_link_up", "whether the port's link is up");
    for (const lab::PortTotals& port : ask<lab::TrafficTotals>("traffic").ports)
      links.add(label("switch", port.switch_) + "," + label("port", port.port), port.link == "up" ? 1 : 0);
    CounterFamilies<rdma::SwitchCounter> counters(metrics_, "switch");
    for (const lab::SwitchSample& device : switches) {
      for (std::size_t port = 0; port < device.ports.size(); ++port)
        counters.add(label("switch", device.switch_) + "," + label("port", port), device.ports[port]);
    }
  }

  void add_adapters(const std::vector<lab::AdapterSample>& adapters) {
    CounterFamilies<rdma::NicCounter> counters(metrics_, "nic");
    Family& resources = metrics_.family("nic_resources", "verbs objects in use");
    for (const lab::AdapterSample& adapter : adapters) {
      const std::string labels = label("blade", adapter.blade) + "," + label("device", adapter.device);
      counters.add(labels, adapter.counters);
      for_each_count(adapter.resources, [&](std::string_view kind, std::uint64_t count) {
        resources.add(labels + "," + label("kind", kind), count);
      });
    }
  }

  void add_blades() {
    Family& running = metrics_.family("blade_running", "whether the blade can run programs");
    for (const lab::BladeMachine& blade : ask<lab::BladeList>("blade list").blades)
      running.add(label("blade", blade.blade), blade.state == "running" ? 1 : 0);
    Family& processes =
        metrics_.family("process_info", "a process that has one of the blade's adapters open");
    for (const auto& [blade, pid, name] : ask<lab::ProcessList>("ps").processes)
      processes.add(label("blade", blade) + "," + label("pid", pid) + "," + label("name", name), 1);
  }

  void add_accelerators() {
    Family& memory = metrics_.family("gpu_memory_bytes", "the accelerator's memory");
    Family& used = metrics_.family("gpu_memory_used_bytes", "memory that programs hold");
    Family& load = metrics_.family("gpu_load_ratio", "the share of the time in which kernels ran");
    for (const lab::AcceleratorStatus& device : ask<lab::AcceleratorList>("gpu").accelerators) {
      const std::string labels = label("blade", device.blade) + "," + label("gpu", device.gpu);
      memory.add(labels, device.total_bytes);
      used.add(labels, device.used_bytes);
      load.add_real(labels, device.load_percent / 100.0);
    }
  }

  void add_trouble() {
    metrics_.family("failures_total", "entries that `cnuas why` has made")
        .add("", ask<lab::WhyReport>("why", {{"last", 0}}).made);
    Family& active = metrics_.family("fault_active", "whether a fault that is set is acting");
    for (const lab::FaultStatus& fault : ask<lab::FaultList>("fault list").faults) {
      active.add(fmt::format("{},{},{},{}", label("id", fault.id), label("blade", fault.planned.blade),
                             label("device", fault.planned.device), label("options", fault.planned.options)),
                 fault.state == "active" ? 1 : 0);
    }
  }

  void add_shelves() {
    for (const lab::ShelfStatus& shelf : ask<lab::ShelfList>("shelf status").shelves) {
      const std::string rack = label("rack", shelf.rack);
      const auto add = [&](const char* name, const char* help, lab::Measured value) {
        if (value) metrics_.family(name, help).add_real(rack, *value);
      };
      metrics_.family("shelf_mains_on", "whether the rack has mains").add(rack, shelf.mains ? 1 : 0);
      metrics_.family("shelf_bus_live", "whether the bus bar has power").add(rack, shelf.bus_live ? 1 : 0);
      add("shelf_bus_volts", "the bus bar's voltage", shelf.bus_voltage);
      add("shelf_input_watts", "what the supplies draw", shelf.input_power);
      add("shelf_output_watts", "what the supplies give", shelf.output_power);
      add("shelf_battery_watts", "what the batteries give", shelf.battery_power);
      add("shelf_charge_percent", "the batteries' mean charge", shelf.charge);
    }
  }

  const lab::LabDirectory& directory_;
  Exposition metrics_;
};

}  // namespace

std::string collect_metrics(const lab::LabDirectory& directory) {
  try {
    return Collector(directory).collect();
  } catch (const HttpError&) {
    Exposition metrics;
    metrics.family("up", "whether the lab answers").add("", 0);
    return metrics.text();
  }
}

}  // namespace cnuas::api
