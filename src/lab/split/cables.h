// The cables between switches, in a split lab. It owns no socket or clock.
//
// Every host has every cable, plugged into a shadow wherever a switch is another host's. The shadow's port
// copies the state of the real one, so link training and the spanning tree work as on one host. Frames that
// reach it go to the real one's host, where they leave the shadow of the port that sent them.
#pragma once

#include <deque>

#include "lab/plan/plan.h"
#include "mesh/post.h"

namespace cnuas::lab::split {

class Cables {
 public:
  // What a cable holds before it makes the sending port wait. With a port's turn on top, it is within PFC's
  // headroom.
  static constexpr std::size_t kWindow = 1 << 20;
  // Room for what the adapters had sent before they were held back. Only senders that cannot be, such as
  // clients of a switch's sockets, get past it, and lose frames.
  static constexpr std::size_t kMostInFlight = 64 << 20;

  // The switches are cabled as the plan says. They and the post must outlive this.
  Cables(Scheduler& scheduler, const LabPlan& plan, std::deque<rdma::Switch>& switches, mesh::Post& post);
  ~Cables();

  // Tells the others of whatever has changed. That happens by itself when a link goes up or down, but a port
  // can also be enabled or disabled while its link is down.
  void announce_changes();

 private:
  class Crossing;
  struct EndState {
    BitRate rate;
    std::uint32_t end = 0;
    std::uint16_t mode = 0;
    std::uint8_t enabled = 0;
    std::uint8_t cut = 0;
    bool operator==(const EndState&) const = default;
  };

  // Cable N has the ends 2N and 2N + 1.
  const SwitchPort& place_of(std::size_t end) const;
  rdma::Port& port_of(std::size_t end) const;
  std::size_t host_of(std::size_t end) const;
  // Null unless that end is the host's and the other is ours.
  Crossing* crossing_from(std::size_t host, std::size_t end) const;

  EndState state_of(std::size_t end) const;
  void announce_if_changed(std::size_t end);
  void copy_state(std::size_t host, const EndState& state);
  void follow(std::size_t host, bool present);

  const LabPlan& plan_;
  std::deque<rdma::Switch>& switches_;
  mesh::Post& post_;
  std::vector<std::unique_ptr<Crossing>> crossings_;  // by the shadow's end
  std::map<std::size_t, EndState> announced_;         // of each of our own ends
  std::vector<Subscription> subscriptions_;
};

}  // namespace cnuas::lab::split
