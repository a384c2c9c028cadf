// Gives queue pairs their turns on a link that has a rate or PFC: within the rate, by ETS, not while their
// priority is paused, and each within its own DCQCN rate. An adapter on any other link has none of this.
#pragma once

#include <deque>
#include <map>

#include "rdma/fabric/shaping.h"

namespace cnuas::rdma {

struct Adapter;
class QueuePair;

class Pacer {
 public:
  // `ready` is the adapter's line of queue pairs, which the pacer sorts into its own and gives back at its
  // end.
  Pacer(Adapter& adapter, std::deque<std::uint32_t>& ready, const Dcb& link)
      : adapter_(adapter), ready_(ready), link_(link) {}
  ~Pacer();

  const Dcb& link() const { return link_; }
  // Sends a slice at most, and gives the time for the next, unless work arrives or a pause ends before.
  Instant transmit();

 private:
  void sort_into_lines(Instant now);
  std::optional<unsigned> next_priority() const;
  std::uint64_t give_turn(QueuePair& qp, Instant now);

  Adapter& adapter_;
  std::deque<std::uint32_t>& ready_;
  const Dcb link_;
  std::array<std::deque<std::uint32_t>, kPriorities> lines_;
  std::multimap<Instant, std::uint32_t> held_by_dcqcn_;
  RateGate gate_;
  EtsArbiter arbiter_;
};

}  // namespace cnuas::rdma
