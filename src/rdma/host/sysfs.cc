#include "rdma/host/sysfs.h"

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include <utility>

#include "os/pci_layout.h"
#include "rdma/host/identity.h"

namespace cnuas::rdma::host {
namespace {

namespace fs = std::filesystem;

constexpr int kRxeAbiVersion = 2;
// Room for a 4,096-byte payload under RoCEv2's headers.
constexpr int kInterfaceMtu = 9000;

// With no kernel to name the driver, libibverbs picks the provider by how the device's name starts.
std::string device_path(std::size_t index) { return fmt::format("sys/class/infiniband/rxe{}/", index); }
std::string interface_name(std::size_t index) { return fmt::format("cnuas{}", index); }

std::string in_groups(Bytes bytes) {
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    text += fmt::format("{}{:04x}", i == 0 ? "" : ":", load_big_endian<std::uint16_t>(&bytes[i]));
  }
  return text;
}

std::string state_text(ibv_port_state state) {
  constexpr const char* kNames[] = {"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"};
  return fmt::format("{}: {}", static_cast<int>(state), kNames[state]);
}

const char* state_text(PhysicalState state) {
  if (state == PhysicalState::kLinkUp) return "5: LinkUp";
  return state == PhysicalState::kPolling ? "2: Polling" : "3: Disabled";
}

}  // namespace

Sysfs::Sysfs(const BladeSpec& blade) : root_(blade.root) {
  fs::remove_all(root_);
  fs::create_directories(root_ / "dev/infiniband");
  fs::create_symlink(blade.hosts_file, root_ / "hosts");
  write("hostname", blade.name);
  // UCX and NCCL take processes with the same boot id to share memory, and would not use the adapters.
  write("proc/sys/kernel/random/boot_id",
        fmt::format("00000000-0000-4000-8000-{:012x}", blade.adapters.front()->config().ipv4));
  write("sys/class/infiniband_verbs/abi_version", std::to_string(IB_USER_VERBS_ABI_VERSION));

  describe_pci_tree(blade);

  std::string addresses;
  for (std::size_t index = 0; index < blade.adapters.size(); ++index) {
    Nic& nic = *blade.adapters[index];
    addresses += (index == 0 ? "" : "\n") + Gid::from_ipv4(nic.config().ipv4).text();
    describe_adapter(index, nic);
    describe_port(index, nic);
    subscriptions_.push_back(nic.port().settings_observers().add([this, index, &nic] {
      try {
        describe_port(index, nic);
      } catch (const std::system_error& error) {
        // A full disk leaves the files stale, which is no reason to stop the lab.
        nic.record_mishap(0, error.what());
      }
    }));
  }
  write("addresses", addresses);
}

Sysfs::~Sysfs() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

void Sysfs::write(const std::string& path, const std::string& text) {
  const auto known = written_.find(path);
  if (known != written_.end() && known->second == text) return;
  const fs::path target = root_ / path;
  const fs::path draft = known == written_.end() ? target : root_ / "draft";
  fs::create_directories(target.parent_path());

  const std::string doing = "write " + target.native();
  const os::Fd file(
      os::checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0444), doing));
  const std::string line = text + '\n';
  os::checked(::write(file.get(), line.data(), line.size()), doing);
  fs::rename(draft, target);
  written_[path] = text;
}

// Programs check that the node is a character device.
void Sysfs::add_device_node(const std::string& name) {
  fs::create_symlink("/dev/null", root_ / "dev/infiniband" / name);
}

void Sysfs::link(const std::string& path, const std::string& target) {
  fs::create_directories((root_ / path).parent_path());
  fs::create_symlink(fs::path(target).lexically_relative(fs::path(path).parent_path()), root_ / path);
}

void Sysfs::describe_pci_function(const std::string& path, const char* kind, unsigned device) {
  write(path + "/class", kind);
  write(path + "/vendor", fmt::format("{:#06x}", os::kPciVendor));
  write(path + "/device", fmt::format("{:#06x}", device));
  write(path + "/numa_node", "-1");
  write(path + "/max_link_speed", "32.0 GT/s PCIe");
  write(path + "/max_link_width", "16");
  link(path + "/subsystem", "sys/bus/pci");
  link("sys/bus/pci/devices/" + fs::path(path).filename().native(), path);
}

// NCCL and its plugins read this to choose each GPU's adapter, and use GPUDirect only between two that share
// a PCI switch.
void Sysfs::describe_pci_tree(const BladeSpec& blade) {
  constexpr char kBridge[] = "0x060400", kNetwork[] = "0x020000", kGraphics[] = "0x030200";
  const auto add = [&](const std::string& parent, int bus, int device, const char* kind, unsigned id) {
    std::string path = parent + "/" + os::pci_name(bus, device);
    describe_pci_function(path, kind, id);
    if (const std::string name = fmt::format("{}{:02x}", os::kPciDomainText, bus);
        fs::create_directories(root_ / parent / "pci_bus" / name))
      link("sys/class/pci_bus/" + name, parent + "/pci_bus/" + name);
    return path;
  };
  const std::string complex = fmt::format("sys/devices/pci{}00", os::kPciDomainText);
  for (int index = 0; std::cmp_less(index, std::max(blade.adapters.size(), blade.accelerators)); ++index) {
    const std::string upstream =
        add(add(complex, 0, index, kBridge, 0), os::switch_bus(index), 0, kBridge, 0);
    const auto port = [&](int number) {
      return add(upstream, os::switch_bus(index) + 1, number, kBridge, 0);
    };
    if (std::cmp_less(index, blade.accelerators))
      add(port(0), os::accelerator_bus(index), 0, kGraphics, os::kAcceleratorPciId);
    if (std::cmp_less(index, blade.adapters.size()))
      link(device_path(index) + "device",
           add(port(1), os::adapter_bus(index), 0, kNetwork, os::kAdapterPciId));
  }
  if (blade.accelerators == 0) return;
  // By these names, programs learn that an adapter can reach a GPU's memory.
  write("sys/module/nvidia_peermem/version", kFirmwareText);
  write("sys/kernel/mm/memory_peers/nv_mem/version", kFirmwareText);
}

void Sysfs::describe_adapter(std::size_t index, const Nic& nic) {
  const std::string verbs = fmt::format("sys/class/infiniband_verbs/uverbs{}/", index);
  write(verbs + "ibdev", fmt::format("rxe{}", index));
  write(verbs + "abi_version", std::to_string(kRxeAbiVersion));
  // With any other number, libibverbs answers a failed open by waiting five seconds for udev.
  write(verbs + "dev", "0:0");

  const std::string device = device_path(index);
  const std::string guid = in_groups(Bytes(nic.port().gids()[0].bytes).subspan(8));
  write(device + "node_type", "1: CA");
  write(device + "node_guid", guid);
  write(device + "sys_image_guid", guid);
  write(device + "node_desc", nic.config().description);
  write(device + "fw_ver", kFirmwareText);
  write(device + "hw_rev", "0");
  write(device + "hca_type", "CnuasNIC");
  write(device + "board_id", "CnuasNIC");
  // Scripts hand this name to ip(8), so it must be an interface that the real kernel has.
  fs::create_directories(root_ / device / "device/net/lo");

  const std::string interface = "sys/class/net/" + interface_name(index) + "/";
  write(interface + "address", nic.config().mac.text());
  write(interface + "mtu", std::to_string(kInterfaceMtu));
}

void Sysfs::describe_port(std::size_t index, const Nic& nic) {
  const NicPort& port = nic.port();
  const PortSettings& settings = port.settings();
  const bool ethernet = port.link_layer() == LinkLayer::kEthernet;
  const std::string path = device_path(index) + "ports/1/";
  write(path + "link_layer", ethernet ? "Ethernet" : "InfiniBand");
  write(path + "state", state_text(settings.state));
  write(path + "phys_state", state_text(physical_state_of(port)));
  write(path + "rate", kRateText);
  write(path + "lid", fmt::format("{:#x}", raw(settings.lid)));
  write(path + "lid_mask_count", std::to_string(settings.lmc));
  write(path + "sm_lid", fmt::format("{:#x}", raw(settings.sm_lid)));
  write(path + "sm_sl", std::to_string(settings.sm_sl));
  write(path + "cap_mask", fmt::format("{:#010x}", settings.capability_mask));
  for (std::size_t i = 0; i < settings.pkeys.size(); ++i) {
    write(fmt::format("{}pkeys/{}", path, i), fmt::format("{:#06x}", settings.pkeys[i]));
  }
  for (std::size_t i = 0; i < kGidTableLength; ++i) {
    const bool in_use = i < port.gids().size();
    write(fmt::format("{}gids/{}", path, i), in_groups((in_use ? port.gids()[i] : Gid{}).bytes));
    // Linux fails the read of an empty entry's type with EINVAL, which libibverbs takes to mean this.
    write(fmt::format("{}gid_attrs/types/{}", path, i), ethernet && in_use ? "RoCE v2" : "IB/RoCE v1");
    if (ethernet && in_use) write(fmt::format("{}gid_attrs/ndevs/{}", path, i), interface_name(index));
  }
  write("sys/class/net/" + interface_name(index) + "/operstate", port.cable().link_up() ? "up" : "down");
}

}  // namespace cnuas::rdma::host
