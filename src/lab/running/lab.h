// A running lab: the devices of a plan, cabled together on one event loop.
//
// Each host of a split lab has all the devices, but those that run elsewhere are only shadows: no frame
// enters them, and their adapters are unplugged. lab/split/host.h brings them to life.
#pragma once

#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "lab/blades/accelerators.h"
#include "lab/blades/blade_network.h"
#include "lab/blades/guest.h"
#include "lab/control/lab_directory.h"
#include "lab/control/leftovers.h"
#include "lab/control/subnet_claim.h"
#include "lab/fabric/peer_fabric.h"
#include "lab/fabric/subnets.h"
#include "lab/plan/numbering.h"
#include "lab/plan/plan.h"
#include "rdma/cm/manager.h"
#include "rdma/host/blade_kernel.h"
#include "rdma/switch/spanning_tree.h"
#include "rdma/switch/switch_sockets.h"

namespace cnuas::lab {

class BladePower;
class Management;

struct Blade {
  const BladePlan* plan = nullptr;
  std::vector<rdma::Nic*> adapters;
  std::unique_ptr<rdma::cm::Manager> connection_manager;
  std::unique_ptr<rdma::host::BladeKernel> kernel;  // null until the blade is first entered
  std::unique_ptr<BladeNetwork> network;            // null in a loopback lab
  std::unique_ptr<Guest> guest;                     // null in host mode; a guest has none of the three above
  BladePower* power = nullptr;                      // null unless the lab is managed
};

// One of a blade's adapters.
struct AdapterRef {
  const Blade* blade = nullptr;
  std::size_t index = 0;

  rdma::Nic& nic() const { return *blade->adapters[index]; }
  const std::string& name() const { return nic().config().description; }  // "a0 rxe0"
  auto operator<=>(const AdapterRef&) const = default;
};

class Faults;
class Journal;

class Lab {
 public:
  // The directory must have been claimed, and stay so.
  Lab(os::EventLoop& loop, LabPlan plan, LabDirectory directory);
  ~Lab();

  os::EventLoop& loop() { return loop_; }
  const LabPlan& plan() const { return plan_; }
  const LabDirectory& directory() const { return directory_; }
  std::uint32_t subnet() const { return subnet_.base; }

  // In the plan's order. Adapters go blade by blade.
  std::deque<rdma::Switch>& switches() { return switches_; }
  std::deque<rdma::Nic>& adapters() { return adapters_; }
  std::vector<Blade>& blades() { return blades_; }
  Subnets& subnets() { return *subnets_; }
  Faults& faults() { return *faults_; }
  Journal& journal() { return *journal_; }
  Numbering& fault_ids() { return fault_ids_; }
  Numbering& journal_ids() { return journal_ids_; }
  const Leftovers& leftovers() const { return leftovers_; }  // of earlier labs in this directory
  Accelerators& accelerators() { return accelerators_; }
  // Throws Failure unless the lab is managed.
  Management& management();
  PeerFabric& peer_fabric() { return peer_fabric_; }
  // These throw InputError for an unknown name.
  rdma::Switch& switch_named(std::string_view name) { return switches_[index_of_switch(plan_, name)]; }
  Blade& blade_named(std::string_view name) { return blades_[index_of_blade(plan_, name)]; }

  // Makes the blade ready for programs, unless it is already.
  void enter(Blade& blade);
  // Opens a switch's sockets for outside clients, unless they are already, and gives their directory.
  std::filesystem::path open_switch_sockets(std::string_view name);

 private:
  void build_switches();
  void build_blades();
  void build_guests();
  void build_connection_managers();
  void build_networks();
  void write_hosts_file();

  // Each member may refer to those above it.
  os::EventLoop& loop_;
  LabPlan plan_;
  LabDirectory directory_;
  Leftovers leftovers_{directory_};
  SubnetClaim subnet_;
  Numbering fault_ids_{plan_.placement};
  Numbering journal_ids_{plan_.placement};
  os::Fd user_namespace_;
  std::deque<rdma::Switch> switches_;
  std::deque<rdma::Nic> adapters_;
  rdma::SpanningTree spanning_tree_;
  std::optional<Subnets> subnets_;
  PeerFabric peer_fabric_{loop_, plan_, directory_};
  Accelerators accelerators_{loop_, plan_, directory_};
  std::vector<Blade> blades_;
  std::vector<std::unique_ptr<rdma::SwitchSockets>> switch_sockets_;
  std::unique_ptr<Management> management_;
  std::unique_ptr<Faults> faults_;
  std::unique_ptr<Journal> journal_;
};

}  // namespace cnuas::lab
