// A running lab. It only constructs the parts, in the order in which they depend on one another. No part
// knows of it: each is given the others that it needs.
#pragma once

#include <memory>

#include "lab/blades/blades.h"
#include "lab/control/leftovers.h"
#include "lab/control/subnet_claim.h"
#include "lab/fabric/capture_server.h"
#include "lab/fabric/switch_access.h"
#include "lab/why/program_ends.h"

namespace cnuas::lab {

class Management;

class Lab {
 public:
  // The directory must have been claimed, and stay so.
  Lab(os::EventLoop& loop, LabPlan plan, LabDirectory directory);
  ~Lab();

  os::EventLoop& loop() { return loop_; }
  const LabPlan& plan() const { return plan_; }
  const LabDirectory& directory() const { return directory_; }
  const Leftovers& leftovers() const { return leftovers_; }  // of earlier labs in this directory
  Fabric& fabric() { return fabric_; }
  PeerFabric& peer_fabric() { return peer_fabric_; }
  Accelerators& accelerators() { return accelerators_; }
  Blades& blades() { return blades_; }
  Journal& journal() { return journal_; }
  SwitchAccess& switch_access() { return switch_access_; }
  bool is_managed() const { return management_ != nullptr; }
  // Throws Failure unless the lab is managed.
  Management& management();

 private:
  // Each member may refer to those above it.
  os::EventLoop& loop_;
  LabPlan plan_;
  LabDirectory directory_;
  Leftovers leftovers_{directory_};
  SubnetClaim subnet_;
  Fabric fabric_{loop_.scheduler(), plan_, subnet_.base};
  PeerFabric peer_fabric_{loop_, plan_, directory_};
  Accelerators accelerators_{loop_, plan_, directory_};
  Blades blades_{loop_, directory_, fabric_, peer_fabric_, accelerators_};
  std::unique_ptr<Management> management_;
  Journal journal_{fabric_};
  ProgramEnds program_ends_{loop_, directory_, journal_, blades_.first_entries()};
  SwitchAccess switch_access_{loop_, directory_, fabric_};
  CaptureServer captures_{loop_, directory_, fabric_};
};

}  // namespace cnuas::lab
