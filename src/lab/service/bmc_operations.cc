// The operations on BMCs. Everything else about one is asked of the BMC itself, over Redfish or IPMI.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/power/management.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using namespace manage::bmc;
using nlohmann::json;

// In the order of the enumerators.
constexpr std::array kBmcStates{"starting", "running", "failed"};

json describe(Lab& lab, const Board& board) {
  const BoardSpec& spec = board.spec();
  const Settings& settings = board.settings();
  const std::string runs_on = machine_of_bmc(lab.plan().manage, spec.name);
  // A user's image has accounts of its own.
  const bool ours = runs_on == kOnHost || runs_on == kOnAst2600;
  const auto host_file = [&](const char* prefix, const char* name) {
    return runs_on == kOnHost ? json(prefix + (spec.directory / name).native()) : json();
  };
  return {{"name", spec.name},
          {"kind", spec.kind},
          {"runs_on", runs_on},
          {"state", kBmcStates[static_cast<std::size_t>(board.state())]},
          {"redfish", "https://127.0.0.1:" + settings.at("redfish_port")},
          {"ipmi_port", std::stoi(settings.at("ipmi_port"))},
          {"user", ours ? json(settings.at("user")) : json()},
          {"password", ours ? json(settings.at("password")) : json()},
          {"certificate", host_file("", "certificate.pem")},
          {"dbus", host_file("unix:path=", "bus")},
          {"directory", spec.directory.native()},
          {"power", spec.power->power_good() ? "on" : "off"},
          {"leds",
           {{"power", (board.leds() & kPowerLed) != 0},
            {"identify", (board.leds() & kIdentifyLed) != 0},
            {"fault", (board.leds() & kFaultLed) != 0}}}};
}

json list_bmcs(Lab& lab, const json&) {
  json all = json::array();
  if (!lab.plan().manage.enabled) return all;
  for (const Board& board : lab.management().boards()) all.push_back(describe(lab, board));
  return all;
}

std::string render_bmc_list(const json& result) {
  if (result.empty()) return "The lab has no BMCs; `cnuas up --manage` starts them.\n";
  return render_rows(result, {"name", "kind", "state", "power", "redfish", "ipmi_port", "user", "password"});
}

Board& chosen_board(Lab& lab, const json& arguments) {
  return lab.management().board_named(arguments["name"].get<std::string>());
}

std::string render_panel(const json& bmc) {
  const auto led = [&](const char* name) { return bmc["leds"][name] == true ? "lit" : "dark"; };
  return fmt::format("{}: power LED {}, identify LED {}, fault LED {}\n", cell_text(bmc["name"]),
                     led("power"), led("identify"), led("fault"));
}

json press(Lab& lab, const json& arguments) {
  Board& board = chosen_board(lab, arguments);
  const bool power =
      index_of_name("button", arguments["button"].get<std::string>(), {"power", "identify"}) == 0;
  board.press(power ? kPowerButton : kIdentifyButton);
  return describe(lab, board);
}

json power(Lab& lab, const json& arguments) {
  Board& board = chosen_board(lab, arguments);
  constexpr std::array kActions{&PowerDomain::switch_on, &PowerDomain::switch_off, &PowerDomain::shut_down,
                                &PowerDomain::reset, &PowerDomain::reset};
  const std::size_t action = index_of_name("action", arguments["action"].get<std::string>(),
                                           {"on", "off", "shutdown", "reset", "cycle"});
  if (action == 0 && board.spec().kind == "sled")
    lab.management().power_of(lab.blades().named(board.spec().name)).require_feed();
  (board.spec().power->*kActions[action])();
  return describe(lab, board);
}

}  // namespace

void add_bmc_operations(std::vector<Operation>& all) {
  const Parameter name{"name", "A BMC's name: its blade's or rack's, or a-tor for rack a's switch"};
  all.push_back({"bmc", "List the BMCs, or work a front panel", {}, false, list_bmcs, render_bmc_list});
  all.push_back(
      {"bmc list", "Show each BMC's addresses and credentials", {}, false, list_bmcs, render_bmc_list});
  all.push_back({"bmc panel",
                 "Show a front panel's LEDs",
                 {name},
                 false,
                 [](Lab& lab, const json& arguments) { return describe(lab, chosen_board(lab, arguments)); },
                 render_panel});
  all.push_back({"bmc press",
                 "Press a button on a front panel",
                 {name, {"button", "power or identify"}},
                 true,
                 press,
                 [](const json&) { return "Pressed.\n"; }});
  all.push_back(
      {"bmc power",
       "Switch what a BMC manages, without going through the BMC",
       {name, {"action", "on, off, shutdown, or reset or cycle, which both cut the power and restore it"}},
       true,
       power,
       [](const json& bmc) {
         return fmt::format("{} is {}.\n", cell_text(bmc["name"]), cell_text(bmc["power"]));
       }});
}

}  // namespace cnuas::lab
