// A rack's power: its shelf, and the blades and switch that it feeds.
#pragma once

#include "lab/power/blade_power.h"
#include "manage/shelf/shelf.h"
#include "rdma/switch/switch.h"

namespace cnuas::lab {

// Switching it off takes every port down. The ports that were enabled come back with it.
class SwitchPower final : public manage::bmc::PowerDomain {
 public:
  explicit SwitchPower(rdma::Switch& device) : device_(device) {}

  rdma::Switch& device() const { return device_; }
  bool power_good() const override { return !ports_to_restore_; }
  void switch_on() override;
  void switch_off() override;
  double watts() const;
  double peak_watts() const;

 private:
  rdma::Switch& device_;
  std::optional<std::vector<std::size_t>> ports_to_restore_;
};

// As a domain it is the feed to the rack's blades, which the rack controller switches.
class RackPower final : public manage::bmc::PowerDomain {
 public:
  RackPower(os::EventLoop& loop, rdma::Switch& top, std::vector<BladePower*> blades,
            const manage::shelf::ShelfSpec& spec);

  // What a rack's blades are scaled by, so that at their busiest five PSUs carry the rack.
  static double scale_for(double peak_watts);

  const std::string& name() const { return top_.device().name(); }
  manage::shelf::Shelf& shelf() { return shelf_; }
  SwitchPower& top() { return top_; }

  bool power_good() const override { return enabled_ && shelf_.live(); }
  void switch_on() override;
  void switch_off() override;

  // In place of what the blades and the switch draw.
  const std::optional<std::uint32_t>& fixed_load() const { return fixed_load_; }
  void set_fixed_load(std::optional<std::uint32_t> watts);
  void update_load();

 private:
  void feed_blades();

  SwitchPower top_;
  std::vector<BladePower*> blades_;
  manage::shelf::Shelf shelf_;
  bool enabled_ = true;
  std::optional<std::uint32_t> fixed_load_;
  Subscription bus_changes_;
};

}  // namespace cnuas::lab
