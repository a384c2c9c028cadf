#include "lab/control/bmc_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

std::string render_bmc_list(const BmcList& bmcs) {
  Table table{"NAME", "KIND", "STATE", "POWER", "REDFISH", "IPMI PORT", "USER", "PASSWORD"};
  for (const BmcStatus& bmc : bmcs)
    table.add({bmc.name, bmc.kind, bmc.state, bmc.power, bmc.redfish, bmc.ipmi_port, bmc.user, bmc.password});
  return table.empty() ? "The lab has no BMCs; `cnuas up --manage` starts them.\n" : table.text();
}

std::string render_panel(const BmcStatus& bmc) {
  const auto led = [](bool is_lit) { return is_lit ? "lit" : "dark"; };
  return fmt::format("{}: power LED {}, identify LED {}, fault LED {}\n", bmc.name, led(bmc.leds.power),
                     led(bmc.leds.identify), led(bmc.leds.fault));
}

std::string render_pressed(const BmcStatus&) { return "Pressed.\n"; }
std::string render_power(const BmcStatus& bmc) {
  return fmt::format("{} is {}.\n", bmc.name, bmc.power.word());
}

}  // namespace

void add_bmc_operations(std::vector<Operation>& all) {
  const Parameter name =
      required_text("NAME", "A BMC's name: its blade's or rack's, or a-tor for rack a's switch");
  const Parameter action = required_text(
      "ACTION", "on, off, shutdown, or reset or cycle, which both cut the power and restore it");
  all.push_back({.name = "bmc",
                 .summary = "List the BMCs, or use a front panel",
                 .result = rendered_by(render_bmc_list),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "bmc list",
                 .summary = "Show each BMC's addresses and credentials",
                 .result = rendered_by(render_bmc_list),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "bmc panel",
                 .summary = "Show a front panel's LEDs",
                 .parameters = {name},
                 .result = rendered_by(render_panel),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "bmc press",
                 .summary = "Press a button on a front panel",
                 .parameters = {name, required_text("BUTTON", "power or identify")},
                 .changes_state = true,
                 .result = rendered_by(render_pressed),
                 .scope = Scope::kThisHost});
  all.push_back({.name = "bmc power",
                 .summary = "Switch what a BMC manages, without going through the BMC",
                 .parameters = {name, action},
                 .changes_state = true,
                 .result = rendered_by(render_power),
                 .scope = Scope::kThisHost});
}

}  // namespace cnuas::lab
