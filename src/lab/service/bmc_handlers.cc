#include "lab/control/bmc_operations.h"
#include "lab/power/management.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

namespace bmc = manage::bmc;

BmcStatus describe_bmc(const LabPlan& plan, const bmc::Board& board) {
  const bmc::BoardSpec& spec = board.spec();
  const bmc::Settings& settings = board.settings();
  BmcStatus status{.name = spec.name,
                   .kind = spec.kind,
                   .runs_on = machine_of_bmc(plan.manage, spec.name),
                   .state = board.state(),
                   .redfish = "https://127.0.0.1:" + settings.at("redfish_port"),
                   .ipmi_port = std::stoi(settings.at("ipmi_port")),
                   .directory = spec.directory.native(),
                   .power = spec.power->power_good() ? "on" : "off",
                   .leds = {(board.leds() & bmc::kPowerLed) != 0, (board.leds() & bmc::kIdentifyLed) != 0,
                            (board.leds() & bmc::kFaultLed) != 0}};
  if (status.runs_on == kOnHost || status.runs_on == kOnAst2600) {
    status.user = settings.at("user");
    status.password = settings.at("password");
  }
  if (status.runs_on == kOnHost) {
    status.certificate = (spec.directory / "certificate.pem").native();
    status.dbus = "unix:path=" + (spec.directory / "bus").native();
  }
  return status;
}

BmcList list_bmcs(Request& request) {
  BmcList bmcs;
  if (!request.lab.plan().manage.enabled) return bmcs;
  for (const bmc::Board& board : request.lab.management().boards())
    bmcs.push_back(describe_bmc(request.lab.plan(), board));
  return bmcs;
}

bmc::Board& chosen_board(Request& request) {
  return request.lab.management().board_named(request.text("name"));
}

BmcStatus show_panel(Request& request) { return describe_bmc(request.lab.plan(), chosen_board(request)); }

BmcStatus press_button(Request& request) {
  bmc::Board& board = chosen_board(request);
  const bool is_power = index_of_name("button", request.text("button"), {"power", "identify"}) == 0;
  board.press(is_power ? bmc::kPowerButton : bmc::kIdentifyButton);
  return describe_bmc(request.lab.plan(), board);
}

BmcStatus switch_power(Request& request) {
  using bmc::PowerDomain;
  bmc::Board& board = chosen_board(request);
  constexpr std::array kActions{&PowerDomain::switch_on, &PowerDomain::switch_off, &PowerDomain::shut_down,
                                &PowerDomain::reset, &PowerDomain::reset};
  const std::size_t action =
      index_of_name("action", request.text("action"), {"on", "off", "shutdown", "reset", "cycle"});
  if (action == 0 && board.spec().kind == "sled")
    request.lab.management().power_of(request.lab.blades().named(board.spec().name)).require_feed();
  (board.spec().power->*kActions[action])();
  return describe_bmc(request.lab.plan(), board);
}

}  // namespace

void add_bmc_handlers(Handlers& all) {
  all.add("bmc", list_bmcs);
  all.add("bmc list", list_bmcs);
  all.add("bmc panel", show_panel);
  all.add("bmc press", press_button);
  all.add("bmc power", switch_power);
}

}  // namespace cnuas::lab
