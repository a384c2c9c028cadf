// All of a lab's blades, each of the kind that the plan asks for, and connected to its devices.
#pragma once

#include <functional>
#include <memory>

#include "lab/blades/accelerators.h"
#include "lab/blades/host_blade.h"
#include "lab/fabric/fabric.h"
#include "lab/fabric/peer_fabric.h"

namespace cnuas::lab {

class Blades {
 public:
  // Throws Failure if the plan gives blades their own networks, and this machine does not allow that.
  Blades(os::EventLoop& loop, const LabDirectory& directory, Fabric& fabric, PeerFabric& peer_fabric,
         Accelerators& accelerators);

  // Each is a `Blade&`, in the plan's order.
  auto begin() const { return in_order_.begin(); }
  auto end() const { return in_order_.end(); }
  std::size_t size() const { return in_order_.size(); }
  Blade& operator[](std::size_t index) const { return in_order_[index]; }
  // Throws InputError for an unknown name.
  Blade& named(std::string_view name) const { return in_order_[index_of_blade(fabric_.plan(), name)]; }

  // Told when a host-mode blade is first entered. Its directory exists by then.
  Observers<const BladePlan&>& first_entries() { return surroundings_.first_entries; }

  // Host-mode blades can be switched off and measured only after the first of these. The second begins a
  // measurement of them all.
  void start_metering() { meter_.start(); }
  void sample_load();

 private:
  std::unique_ptr<Blade> make_guest(const BladePlan& plan);
  void make_networks(const std::vector<HostBlade*>& blades);
  void write_hosts_file() const;
  void on_first_entry(const BladePlan& blade);

  Fabric& fabric_;
  PeerFabric& peer_fabric_;
  Accelerators& accelerators_;
  ProgramMeter meter_;
  HostBlade::Surroundings surroundings_;
  Subscription entries_;
  bool any_entered_ = false;
  os::Fd user_namespace_;
  std::vector<std::unique_ptr<Blade>> owned_;
  std::vector<std::reference_wrapper<Blade>> in_order_;
};

}  // namespace cnuas::lab
