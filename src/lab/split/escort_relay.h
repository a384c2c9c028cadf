// Lets a frame's escort (rdma/fabric/escort.h) follow it to another host. The escort itself stays here under
// a ticket, the frame gets a deputy there, and the ticket comes back when nothing holds the deputy any more.
#pragma once

#include <unordered_map>
#include <vector>

#include "base/scheduler.h"
#include "rdma/fabric/escort.h"

namespace cnuas::lab::split {

// One at each end of a cable.
class EscortRelay {
 public:
  // 0 stands for no escort.
  using Ticket = std::uint64_t;

  // `send_back` takes tickets to the other end's take_back().
  EscortRelay(Scheduler& scheduler, std::function<void(const std::vector<Ticket>&)> send_back);

  Ticket keep(rdma::Escort escort);
  void take_back(Ticket ticket) { kept_.erase(ticket); }
  rdma::Escort deputy_for(Ticket ticket);
  // When the other host is lost.
  void reset();

 private:
  void sweep();

  std::function<void(const std::vector<Ticket>&)> send_back_;
  Ticket last_ticket_ = 0;
  std::unordered_map<Ticket, rdma::Escort> kept_;
  std::vector<std::pair<Ticket, rdma::Escort>> deputies_;
  Timer sweep_;
};

}  // namespace cnuas::lab::split
