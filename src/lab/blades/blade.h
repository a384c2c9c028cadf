// Whatever runs programs on some of the fabric's adapters. Each kind of blade implements this.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <set>

#include "lab/plan/plan.h"
#include "rdma/cm/manager.h"

namespace cnuas::lab {

class Blade {
 public:
  enum class State { kStopped, kBooting, kRunning, kStopping };

  // How a command gets a program onto the blade.
  struct Entrance {
    enum class Kind {
      kRoot,   // it moves itself there; `path` is the blade's directory
      kAgent,  // it asks the agent that listens on `path`
    };
    Kind kind = Kind::kRoot;
    std::filesystem::path path;
  };

  // What its BMC reports.
  struct Hardware {
    long cpus = 0;
    long memory_mib = 0;
  };

  // Both must outlive the blade.
  Blade(const BladePlan& plan, const std::vector<rdma::Nic*>& adapters) : plan_(plan), adapters_(adapters) {}
  Blade(const Blade&) = delete;
  virtual ~Blade() = default;

  const BladePlan& plan() const { return plan_; }
  const std::string& name() const { return plan_.name; }
  const std::vector<rdma::Nic*>& adapters() const { return adapters_; }

  virtual State state() const = 0;
  virtual Hardware hardware() const = 0;
  // Makes the blade ready for programs. Throws Failure, with the way out, if it cannot take any now.
  virtual Entrance enter() = 0;

  // Both are empty where the lab cannot see inside.
  virtual std::set<pid_t> processes() const { return {}; }  // those that have an RDMA device open
  virtual std::vector<rdma::cm::ListenerReport> listeners_on(const rdma::Nic& /*adapter*/) const {
    return {};
  }

  // Only a stopped blade may be switched on. None of these three waits.
  virtual void switch_on() = 0;
  virtual void switch_off() = 0;
  // As the power button does: its programs get time to end.
  virtual void shut_down() = 0;

  // How busy its processors were in the `seconds` since the last call. 1 is fully.
  virtual double measure_processor_load(double seconds) = 0;

 protected:
  void set_links(bool enabled) const {
    for (rdma::Nic* nic : adapters_) nic->port().cable().set_enabled(enabled);
  }

 private:
  const BladePlan& plan_;
  const std::vector<rdma::Nic*>& adapters_;
};

}  // namespace cnuas::lab
