// A blade whose programs are ordinary processes on this machine, above our stand-in for the kernel.
#pragma once

#include <memory>

#include "lab/blades/blade.h"
#include "lab/blades/blade_network.h"
#include "lab/blades/program_meter.h"
#include "lab/fabric/subnets.h"

namespace cnuas::rdma::host {
class BladeKernel;
}

namespace cnuas::lab {

class HostBlade final : public Blade {
 public:
  // What all of a lab's host-mode blades share.
  struct Surroundings {
    os::EventLoop& loop;
    const LabDirectory& directory;
    Subnets& subnets;
    ProgramMeter& meter;
    rdma::cm::AddressBook addresses;
    // Told when a blade is first entered, so that they can open sockets in its directory.
    Observers<const BladePlan&> first_entries;
  };

  HostBlade(Surroundings& surroundings, const BladePlan& plan, const std::vector<rdma::Nic*>& adapters);
  ~HostBlade() override;

  // Without one, its programs use the machine's IP stack.
  void give_network(std::unique_ptr<BladeNetwork> network) { network_ = std::move(network); }
  const BladeNetwork* network() const { return network_.get(); }

  State state() const override;
  Hardware hardware() const override;
  Entrance enter() override;
  std::set<pid_t> processes() const override;
  std::vector<rdma::cm::ListenerReport> listeners_on(const rdma::Nic& adapter) const override;
  void switch_on() override;
  void switch_off() override;
  void shut_down() override;
  double measure_processor_load(double seconds) override;

 private:
  void start_kernel();
  void kill_programs();
  void look_for_survivors();

  Surroundings& surroundings_;
  Scheduler& scheduler_;
  // A blade that nobody has entered has one too, to reject whoever calls it.
  rdma::cm::Manager connection_manager_;
  std::unique_ptr<rdma::host::BladeKernel> kernel_;  // made at the first entry
  std::unique_ptr<BladeNetwork> network_;

  bool is_on_ = true;
  int kills_under_way_ = 0;
  Instant boot_ends_ = kAtOnce;
  Instant grace_ends_ = kNever;
  Timer shutting_down_;
};

}  // namespace cnuas::lab
