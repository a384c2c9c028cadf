// A blade that is a virtual machine. Its devices are added once, and it may then be started many times.
#pragma once

#include <functional>
#include <memory>

#include "base/observers.h"
#include "lab/blades/blade.h"
#include "lab/blades/qemu.h"
#include "os/child.h"
#include "rdma/nic/nic.h"
#include "rdma/subnet/managed_node.h"

namespace cnuas::lab {

inline constexpr char kAgentSocket[] = "agent.sock";

class Guest final : public Blade {
 public:
  Guest(os::EventLoop& loop, const BladePlan& plan, const std::vector<rdma::Nic*>& adapters,
        std::filesystem::path directory, std::filesystem::path hosts_file);
  ~Guest() override;

  // Devices take PCI slots in the order in which they are added. `node` is null on Ethernet.
  void add_adapter(rdma::Nic& nic, rdma::subnet::ManagedNode* node);
  // `attach` is called at each start. It may serve the link here or pass it to another process; what it
  // gives is dropped when the guest stops.
  void add_function(std::function<pci::Attachment(pci::Link)> attach);
  // An ivshmem-plain device on a file that outlives the guest. The size is a power of two.
  void add_shared_memory(int fd, std::uint64_t size);

  // What its adapters can reach on the bus besides RAM.
  pci::GuestMemory& peer_memory() { return peer_memory_; }

  // Does not wait for the boot.
  void start(const Machine& machine);

  State state() const override;
  Hardware hardware() const override;
  Entrance enter() override;
  // On the machine of its latest start. Throws Failure if it has had none.
  void switch_on() override;
  void switch_off() override;
  void shut_down() override;
  double measure_processor_load(double seconds) override;

  const std::filesystem::path& directory() const { return directory_; }
  // Of the latest start; no QEMU is named before the first.
  const Machine& machine() const { return machine_; }
  pid_t pid() const { return qemu_ ? qemu_->pid() : 0; }  // 0 when stopped

 private:
  struct Run;

  void write_settings() const;
  void unplug();

  os::EventLoop& loop_;
  std::filesystem::path directory_;
  std::filesystem::path hosts_file_;
  std::vector<std::function<void(QemuCommand&, Run&)>> devices_;
  Machine machine_;
  pci::GuestMemory peer_memory_;
  std::unique_ptr<Run> run_;
  double cpu_seconds_ = 0;  // at the last measurement
  std::optional<os::Child> qemu_;
};

}  // namespace cnuas::lab
