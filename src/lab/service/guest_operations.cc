// The operations on blades as machines.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "lab/power/blade_power.h"
#include "lab/power/management.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;
using Kind = Parameter::Kind;
using Use = Parameter::Use;

// In the order of the enumerators.
constexpr std::array kGuestStates{"stopped", "booting", "running", "stopping"};

json describe(Lab& lab, const Blade& blade) {
  json description{{"blade", blade.name()},
                   {"mode", name_of(blade.plan().settings.mode)},
                   {"state", "running"},
                   {"address", rdma::Gid::from_ipv4(blade.adapters().front()->config().ipv4).text()}};
  for (const char* member : {"pid", "hypervisor", "transport", "kernel"}) description[member] = nullptr;
  if (lab.is_managed() && !lab.management().power_of(blade).power_good()) description["state"] = "stopped";
  if (blade.plan().settings.mode == BladeMode::kHost) return description;

  const auto& guest = dynamic_cast<const Guest&>(blade);
  description["state"] = kGuestStates[static_cast<std::size_t>(guest.state())];
  description["kernel"] = blade.plan().settings.guest.kernel;
  if (guest.pid() == 0) return description;
  description["pid"] = guest.pid();
  description["hypervisor"] = guest.machine().kvm ? "kvm" : "tcg";
  description["transport"] = guest.machine().transport == pci::Transport::kProxy ? "proxy" : "vfio-user";
  return description;
}

json list_blades(Lab& lab, const json&) {
  json blades = json::array();
  for (const Blade& blade : lab.blades()) {
    blades.push_back(describe(lab, blade));
    // A shadow's line is used only while its host is lost.
    if (!lab.plan().placement.is_here(blade.plan())) blades.back()["state"] = "stopped";
  }
  return {{"blades", std::move(blades)}};
}

std::string render_blade_list(const json& result) {
  return render_rows(result["blades"],
                     {"blade", "mode", "state", "address", "pid", "hypervisor", "transport"});
}

Guest& guest_blade(Lab& lab, const json& arguments) {
  Blade& blade = lab.blades().named(arguments["blade"].get<std::string>());
  if (auto* guest = dynamic_cast<Guest*>(&blade)) return *guest;
  throw InputError(
      "blade {0} is in host mode, and has no machine of its own; use `cnuas up --mode {0}=guest`",
      blade.name());
}

json start(Lab& lab, const json& arguments) {
  Guest& blade = guest_blade(lab, arguments);
  if (lab.is_managed()) lab.management().power_of(blade).require_feed();
  Machine machine = blade.machine();
  machine.qemu = arguments.value("qemu", machine.qemu);
  machine.image = arguments.value("image", machine.image.native());
  if (machine.work.empty()) machine.work = arguments.value("work", "");
  machine.kvm = arguments.value("kvm", machine.kvm);
  if (arguments.contains("vfio_user")) {
    machine.transport = arguments["vfio_user"] == true ? pci::Transport::kVfioUser : pci::Transport::kProxy;
  }
  if (machine.qemu.empty() || !machine.image.is_absolute() || !machine.work.is_absolute())
    throw InputError("a blade's first start needs 'qemu', and absolute paths for 'image' and 'work'");
  blade.start(machine);
  return describe(lab, blade);
}

json stop(Lab& lab, const json& arguments) {
  Guest& blade = guest_blade(lab, arguments);
  blade.switch_off();
  return describe(lab, blade);
}

json console(Lab& lab, const json& arguments) {
  Guest& blade = guest_blade(lab, arguments);
  const std::filesystem::path& directory = blade.directory();
  const auto socket = lab.is_managed() ? lab.management().console_socket(blade) : directory / kConsoleSocket;
  return {{"log", (directory / kConsoleLog).native()},
          {"socket", socket.native()},
          {"qemu_log", (directory / kQemuLog).native()}};
}

}  // namespace

void add_guest_operations(std::vector<Operation>& all) {
  const Parameter blade{"blade", "A guest blade's name, such as a0"};
  all.push_back({"blade",
                 "List the blades, or start, stop or look into a guest",
                 {},
                 false,
                 list_blades,
                 render_blade_list});
  all.push_back(
      {"blade list", "Show each blade's mode and state", {}, false, list_blades, render_blade_list});
  all.push_back(
      {"blade start",
       "Begin to boot a guest; what is left out is as at its last start",
       {blade,
        {"qemu", "The emulator's command", Kind::kText, Use::kNamed},
        {"image", "The directory of its kernel and initramfs", Kind::kText, Use::kNamed},
        {"work", "The directory that it may write to; the first given stays", Kind::kText, Use::kNamed},
        {"kvm", "Whether to use KVM", Kind::kBoolean, Use::kNamed},
        {"vfio_user", "Whether QEMU has vfio-user", Kind::kBoolean, Use::kNamed}},
       true,
       start});
  all.push_back({"blade stop", "Cut a guest's power", {blade}, true, stop});
  all.push_back({"blade console", "Say where a guest's console is", {blade}, false, console});
}

}  // namespace cnuas::lab
