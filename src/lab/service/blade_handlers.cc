#include "base/error.h"
#include "lab/blades/guest.h"
#include "lab/control/blade_operations.h"
#include "lab/power/management.h"
#include "lab/service/handler.h"

namespace cnuas::lab {
namespace {

BladeMachine describe_machine(Lab& lab, const Blade& blade) {
  const bool has_power = !lab.is_managed() || lab.management().power_of(blade).power_good();
  BladeMachine machine{.blade = blade.name(),
                       .mode = blade.plan().settings.mode,
                       .state = has_power ? Blade::State::kRunning : Blade::State::kStopped,
                       .address = rdma::Gid::from_ipv4(blade.adapters().front()->config().ipv4).text()};
  if (blade.plan().settings.mode == BladeMode::kHost) return machine;

  const auto& guest = dynamic_cast<const Guest&>(blade);
  machine.state = guest.state();
  machine.kernel = blade.plan().settings.guest.kernel;
  if (guest.pid() == 0) return machine;
  machine.pid = guest.pid();
  machine.hypervisor = guest.machine().kvm ? "kvm" : "tcg";
  machine.transport = guest.machine().transport == pci::Transport::kProxy ? "proxy" : "vfio-user";
  return machine;
}

Sliced<BladeList> list_blades(Request& request) {
  BladeList result;
  result.blades.reserve(request.lab.blades().size());
  for (const Blade& blade : request.lab.blades()) {
    result.blades.push_back(describe_machine(request.lab, blade));
    // A shadow's line is used only while its host is lost.
    if (!request.lab.plan().placement.is_here(blade.plan())) result.blades.back().state = "stopped";
    co_await request.pause();
  }
  co_return result;
}

Guest& guest_blade(Request& request) {
  Blade& blade = request.blade();
  if (auto* guest = dynamic_cast<Guest*>(&blade)) return *guest;
  throw InputError(
      "blade {0} is in host mode, and has no machine of its own; use `cnuas up --mode {0}=guest`",
      blade.name());
}

BladeMachine start_guest(Request& request) {
  const NamedValues& arguments = request.arguments;
  Guest& blade = guest_blade(request);
  if (request.lab.is_managed()) request.lab.management().power_of(blade).require_feed();
  Machine machine = blade.machine();
  machine.qemu = arguments.text("qemu").value_or(machine.qemu);
  machine.image = arguments.text("image").value_or(machine.image.native());
  if (machine.work.empty()) machine.work = arguments.text("work").value_or("");
  machine.kvm = arguments.flag("kvm").value_or(machine.kvm);
  if (const auto has_vfio_user = arguments.flag("vfio_user"))
    machine.transport = *has_vfio_user ? pci::Transport::kVfioUser : pci::Transport::kProxy;
  if (machine.qemu.empty() || !machine.image.is_absolute() || !machine.work.is_absolute())
    throw InputError("a blade's first start needs 'qemu', and absolute paths for 'image' and 'work'");
  blade.start(machine);
  return describe_machine(request.lab, blade);
}

BladeMachine stop_guest(Request& request) {
  Guest& blade = guest_blade(request);
  blade.switch_off();
  return describe_machine(request.lab, blade);
}

ConsoleFiles locate_console(Request& request) {
  Guest& blade = guest_blade(request);
  const std::filesystem::path& directory = blade.directory();
  const auto socket =
      request.lab.is_managed() ? request.lab.management().console_socket(blade) : directory / kConsoleSocket;
  return {(directory / kConsoleLog).native(), socket.native(), (directory / kQemuLog).native()};
}

}  // namespace

void add_blade_handlers(Handlers& all) {
  all.add("blade", list_blades);
  all.add("blade list", list_blades);
  all.add("blade start", start_guest);
  all.add("blade stop", stop_guest);
  all.add("blade console", locate_console);
}

}  // namespace cnuas::lab
