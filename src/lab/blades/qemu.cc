#include "lab/blades/qemu.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "os/process.h"

namespace cnuas::lab {
namespace {

// In the value of an option, a comma is written twice.
std::string escaped(const std::filesystem::path& path) {
  std::string text;
  for (const char letter : path.native()) text.append(letter == ',' ? 2 : 1, letter);
  return text;
}

}  // namespace

QemuCommand::QemuCommand(const Machine& machine, const GuestSettings& settings) : words_{machine.qemu} {
  add({"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"});
  add({"-M", "q35,sata=off,smbus=off,vmport=off,memory-backend=ram"});
  add({"-m", fmt::format("{}M", settings.memory_mib)});
  add({"-object", fmt::format("memory-backend-memfd,id=ram,size={}M,share=on", settings.memory_mib)});
  if (machine.kvm) {
    add({"-accel", "kvm", "-cpu", "host"});
  } else {
    add({"-accel", "tcg,tb-size=128", "-cpu", "qemu64,+rdrand"});
  }
  // With room for only one processor QEMU 7.2 drops the guest's memory barriers, which the rings rely on.
  add({"-smp", fmt::format("{},maxcpus={}", settings.cpus, std::max(settings.cpus, 2U))});
  add({"-kernel", machine.image / "kernel", "-initrd", machine.image / "initramfs"});
  add({"-append", fmt::format("console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable "
                              "cryptomgr.notests nr_cpus={}",
                              settings.cpus)});
  add({"-chardev",
       fmt::format("socket,id=console,path={},server=on,wait=off,logfile={}", kConsoleSocket, kConsoleLog)});
  add({"-serial", "chardev:console"});

  // A share can be mounted only once, and the guest wants the host's files both with a cache and without.
  add_share("system", "/", false);
  add_share("host", "/", false);
  add_share("blade", kGuestSettings, false);
  if (machine.work != "/") add_share("work", machine.work, true);
  if (!settings.disk.empty()) {
    add({"-drive", fmt::format("file={},format={},if=virtio,snapshot=on", escaped(settings.disk),
                               settings.disk.ends_with(".qcow2") ? "qcow2" : "raw")});
  }
}

void QemuCommand::add_share(const std::string& tag, const std::filesystem::path& path, bool writable) {
  add({"-fsdev", fmt::format("local,id={},path={},security_model=none,multidevs=remap,readonly={}", tag,
                             escaped(path), writable ? "off" : "on")});
  add({"-device", fmt::format("virtio-9p-pci,fsdev={0},mount_tag={0}", tag)});
}

os::Fd QemuCommand::make_socket() {
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  fcntl(ends.first.get(), F_SETFL, O_NONBLOCK);
  inherited_.push_back(std::move(ends.second));
  return std::move(ends.first);
}

os::Fd QemuCommand::add_agent_port() {
  os::Fd ours = make_socket();
  add({"-chardev", fmt::format("socket,id=agent,fd={}", inherited_.back().get())});
  add({"-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent,nr=1"});
  return ours;
}

os::Fd QemuCommand::add_qtest() {
  os::Fd ours = make_socket();
  add({"-chardev", fmt::format("socket,id=qtest,fd={}", inherited_.back().get())});
  add({"-object", "qtest,id=interrupts,chardev=qtest,log=none"});
  return ours;
}

os::Fd QemuCommand::add_proxy_function() {
  os::Fd ours = make_socket();
  add({"-device", fmt::format("x-pci-proxy-dev,id={},fd={}", new_id(), inherited_.back().get())});
  return ours;
}

os::Fd QemuCommand::add_virtio_net(const rdma::MacAddress& mac) {
  os::Fd ours = make_socket();
  const std::string id = new_id();
  add({"-netdev", fmt::format("socket,id={},fd={}", id, inherited_.back().get())});
  add({"-device",
       fmt::format("virtio-net-pci,netdev={},mac={},rx_queue_size=1024,romfile=", id, mac.text())});
  return ours;
}

void QemuCommand::add_vfio_user_function(const std::string& socket_name) {
  add({"-device", fmt::format(R"({{"driver": "vfio-user-pci", "socket": {{"type": "unix", "path": "{}"}}, )"
                              R"("x-msg-timeout": 60000}})",
                              socket_name)});
}

void QemuCommand::add_shared_memory(int fd, std::uint64_t size) {
  inherited_.emplace_back(os::checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "share memory with a guest"));
  const std::string id = new_id();
  add({"-object", fmt::format("memory-backend-file,id={},mem-path=/proc/self/fd/{},size={},share=on", id,
                              inherited_.back().get(), size)});
  add({"-device", "ivshmem-plain,memdev=" + id});
}

os::ChildSpec QemuCommand::child_in(const std::filesystem::path& directory) const {
  os::ChildSpec spec{.command = words_, .directory = directory, .log = kQemuLog};
  for (const os::Fd& descriptor : inherited_) spec.inherited.push_back(descriptor.get());
  return spec;
}

}  // namespace cnuas::lab
