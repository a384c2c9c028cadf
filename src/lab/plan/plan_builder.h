// Turns racks, switches, blades and cables, as users name them, into a plan with ports and addresses.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/toml_reader.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

inline constexpr std::size_t kMaxNameLength = 48;

// Blades' names become host names and file names, and a cable's end is written NAME:PORT.
bool is_valid_name(std::string_view name);

// Each `origin` is the part of the file to blame for a fault, and must outlive the builder.
class PlanBuilder {
 public:
  struct SwitchSpec {
    std::string name;
    std::optional<std::size_t> ports;  // if absent, as many as it needs
    rdma::PortMode mode = rdma::PortMode::kAuto;
  };
  struct RackSpec {
    SwitchSpec top;  // the rack has its name
    std::size_t blades = 0;
    std::size_t adapters_per_blade = 1;
    AdapterSettings settings;
  };
  struct CableEnd {
    const TomlValue* origin = nullptr;
    std::string device;
    std::optional<std::size_t> port;  // if absent, the lowest that is free
  };

  // Racks are numbered as they are added, and must come before the blades that stand in none.
  void add_rack(const TomlValue& origin, const RackSpec& rack);
  void add_switch(const TomlValue& origin, const SwitchSpec& spec);
  // The switches that these two name must have been added.
  void add_blade(const TomlValue& origin, const std::string& name, const AdapterSettings& settings,
                 const std::vector<CableEnd>& adapters);
  void add_link(const CableEnd& from, const CableEnd& to);

  LabPlan finish() &&;

 private:
  struct SwitchState {
    const TomlValue* origin = nullptr;
    std::optional<std::size_t> ports;
    std::size_t cables = 0;
    std::map<std::size_t, const TomlValue*> taken;  // by port

    std::size_t most_ports() const { return ports.value_or(rdma::kMaxSwitchPorts); }
  };
  using Names = std::map<std::string, const TomlValue*>;  // in lower case

  static void claim_name(Names& names, const TomlValue& origin, const char* kind, const std::string& name);
  void count_adapters(const TomlValue& origin, std::size_t count);
  SwitchPort reserve(const CableEnd& end);
  void choose_port(SwitchPort& end);

  LabPlan plan_;
  std::vector<SwitchState> switches_;
  std::map<std::string, std::size_t> switch_index_;
  Names switch_names_;
  Names blade_names_;
  std::size_t racks_ = 0;
  std::size_t adapters_ = 0;
  std::size_t rackless_adapters_ = 0;
};

}  // namespace cnuas::lab
