#include "api/metrics.h"

#include <nlohmann/json.hpp>

#include "api/http.h"
#include "api/routes.h"
#include "lab/service/service.h"
#include "rdma/nic/counters.h"
#include "rdma/switch/counters.h"

namespace cnuas::api {
namespace {

using nlohmann::json;

// The format's three escapes. Text from the daemon is valid UTF-8 already.
std::string label(std::string_view name, const json& value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : lab::cell_text(value)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string labels(const json& object, std::initializer_list<const char*> names) {
  std::string text;
  for (const char* name : names) text += (text.empty() ? "" : ",") + label(name, object.at(name));
  return text;
}

// Keeps each family's samples together, as the format demands.
class Exposition {
 public:
  // A name that ends in _total is a counter's.
  void add(std::string_view name, std::string_view help, const std::string& labels, const json& value) {
    std::string& family = families_[std::string(name)];
    if (family.empty()) {
      family = fmt::format("# HELP cnuas_{0} {1}\n# TYPE cnuas_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
    }
    family += fmt::format("cnuas_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}",
                          value.is_boolean() ? (value == true ? "1" : "0") : value.dump());
  }

  // Drops are one family with a reason, and a reason appears once it has been counted.
  template <typename Counter>
  void add_counters(std::string_view device, std::size_t count, const std::string& labels,
                    const json& values) {
    for (std::size_t number = 0; number < count; ++number) {
      const auto counter = static_cast<Counter>(number);
      const std::string name(name_of(counter));
      if (!is_drop(counter)) {
        add(fmt::format("{}_{}_total", device, name), meaning_of(counter), labels, values.at(name));
      } else if (values.at(name) != 0) {
        add(fmt::format("{}_drops_total", device), "frames dropped",
            labels + "," + label("reason", name.substr(name.find('_') + 1)), values.at(name));
      }
    }
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  std::map<std::string, std::string> families_;
};

// One small request for each device, so that the data thread is never held for long.
class Collector {
 public:
  explicit Collector(const lab::LabDirectory& directory) : directory_(directory) {}

  std::string collect() {
    metrics_.add("up", "whether the lab answers", "", true);
    add_switches();
    add_blades();
    add_accelerators();
    add_trouble();
    add_shelves();
    return metrics_.text();
  }

 private:
  json list(const char* operation, const char* member, const json& arguments = json::object()) const {
    return std::move(call_lab(directory_, operation, arguments).at(member));
  }

  void add_switches() {
    for (const json& port : list("traffic", "ports")) {
      metrics_.add("switch_link_up", "whether the port's link is up", labels(port, {"switch", "port"}),
                   port["link"] == "up");
    }
    for (const json& device : list("switch", "switches")) {
      for (const json& port : list("switch counters", "ports", {{"switch", device["switch"]}})) {
        metrics_.add_counters<rdma::SwitchCounter>("switch", rdma::kSwitchCounterCount,
                                                   labels(device, {"switch"}) + "," + labels(port, {"port"}),
                                                   port);
      }
    }
  }

  void add_blades() {
    for (const json& blade : list("blade list", "blades")) {
      const std::string name = labels(blade, {"blade"});
      metrics_.add("blade_running", "whether the blade can run programs", name, blade["state"] == "running");
      for (const json& adapter : list("nic", "adapters", {{"blade", blade["blade"]}})) {
        const std::string device = name + "," + labels(adapter, {"device"});
        metrics_.add_counters<rdma::NicCounter>("nic", rdma::kNicCounterCount, device, adapter["counters"]);
        for (const auto& resource : adapter["resources"].items()) {
          metrics_.add("nic_resources", "verbs objects in use", device + "," + label("kind", resource.key()),
                       resource.value());
        }
      }
    }
    for (const json& process : list("ps", "processes")) {
      metrics_.add("process_info", "a process that has one of the blade's adapters open",
                   labels(process, {"blade", "pid", "name"}), 1);
    }
  }

  void add_accelerators() {
    for (const json& device : list("gpu", "accelerators")) {
      const std::string name = labels(device, {"blade", "gpu"});
      metrics_.add("gpu_memory_bytes", "the accelerator's memory", name, device["total_bytes"]);
      metrics_.add("gpu_memory_used_bytes", "memory that programs hold", name, device["used_bytes"]);
      metrics_.add("gpu_load_ratio", "the share of the time in which kernels ran", name,
                   device["load_percent"].get<double>() / 100);
    }
  }

  void add_trouble() {
    metrics_.add("failures_total", "entries that `cnuas why` has made", "",
                 list("why", "made", {{"last", 1}}));
    for (const json& fault : list("fault list", "faults")) {
      metrics_.add("fault_active", "whether a fault that is set is acting",
                   labels(fault, {"id", "blade", "device", "options"}), fault["state"] == "active");
    }
  }

  void add_shelves() {
    static constexpr std::array<std::array<const char*, 3>, 7> kReadings{
        {{"mains", "shelf_mains_on", "whether the rack has mains"},
         {"bus_live", "shelf_bus_live", "whether the bus bar has power"},
         {"bus_voltage", "shelf_bus_volts", "the bus bar's voltage"},
         {"input_power", "shelf_input_watts", "what the supplies draw"},
         {"output_power", "shelf_output_watts", "what the supplies give"},
         {"battery_power", "shelf_battery_watts", "what the batteries give"},
         {"charge", "shelf_charge_percent", "the batteries' mean charge"}}};
    for (const json& shelf : list("shelf status", "shelves")) {
      for (const auto& [member, name, help] : kReadings) {
        if (!shelf[member].is_null()) metrics_.add(name, help, labels(shelf, {"rack"}), shelf[member]);
      }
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
    metrics.add("up", "whether the lab answers", "", false);
    return metrics.text();
  }
}

}  // namespace cnuas::api
