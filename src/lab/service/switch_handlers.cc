#include "lab/control/switch_operations.h"
#include "lab/service/handler.h"
#include "lab/service/readings.h"
#include "rdma/switch/management.h"

namespace cnuas::lab {
namespace {

Sliced<SwitchList> list_switches(Request& request) {
  SwitchList result;
  for (const rdma::Switch& device : request.lab.fabric().switches()) {
    result.switches.push_back(summarise_switch(device));
    co_await request.pause();
  }
  co_return result;
}

SocketDirectory open_switch_sockets(Request& request) {
  return {request.lab.switch_access().open(request.text("switch")).native()};
}

}  // namespace

void add_switch_handlers(Handlers& all) {
  all.add("switch", list_switches);
  all.add("switch sockets", open_switch_sockets);
  for (const rdma::SwitchCommand& command : rdma::switch_commands()) {
    all.add("switch " + command.name, *command.result.shape->type, [&command](Request& request) {
      return rdma::run_switch_command(request.lab.fabric().switch_named(request.text("switch")), command.name,
                                      request.arguments);
    });
  }
}

}  // namespace cnuas::lab
