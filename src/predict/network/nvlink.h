// NVLink under the fidelity `nccl`. It loses nothing, its packets are a few hundred bytes, and a GPU spreads
// them over all its links and switches. So a transfer is a rate, not a train of packets: transfers share the
// ways into and out of each GPU, and the links of a mesh, in proportion to what they ask for.
#pragma once

#include <array>
#include <set>

#include "predict/network/flow.h"
#include "predict/network/port_counters.h"
#include "predict/network/wiring.h"

namespace cnuas::predict {

class Nvlink {
 public:
  // Its notices name stations from `first_station` on, one for each domain.
  Nvlink(const Topology& topology, const Wiring& wiring, std::uint32_t first_station);

  Nanos next_activity() const { return agenda_.empty() ? kNoTime : agenda_.begin()->first; }
  // Adds the notices that are raised before `until`.
  void advance(Nanos until, std::vector<Notice>& notices);
  // These two need everything before `now` to have been advanced over.
  void start(Nanos now, FlowId flow, const Message& message);
  void set_link(Nanos now, std::uint32_t link, bool up);

  // Adds what the transfers that are over have carried.
  void count(std::vector<PortCounters>& by_port) const;
  void archive(Archive& archive);

 private:
  static constexpr std::uint32_t kNoWay = 0xFFFF'FFFF;

  // One direction of a mesh's link, or of all a GPU's links to NVSwitches.
  struct Way {
    BitRate capacity;  // of the links that are up
    std::int64_t carried = 0;
    std::int64_t delivered = 0;
    BitRate full_capacity;
    double free = 0;  // these two are only for `share`
    double asked = 0;

    void archive(Archive& archive) { archive(capacity, carried, delivered); }
  };
  // Rates are in bytes a nanosecond.
  struct Transfer {
    FlowId flow = 0;
    std::int64_t bytes = 0;
    std::array<std::uint32_t, 2> ways{kNoWay, kNoWay};
    Nanos round_trip = 0;
    double wanted_rate = 0;
    double left = 0;
    double rate = 0;
    Nanos ends = kNoTime;

    std::span<const std::uint32_t> path() const { return {ways.data(), ways[1] == kNoWay ? 1U : 2U}; }
    void archive(Archive& archive) {
      archive(flow, bytes, ways[0], ways[1], round_trip, wanted_rate, left, rate, ends);
    }
  };
  struct Domain {
    Nanos now = 0;  // when `left` was true
    Nanos due = kNoTime;
    std::vector<Transfer> transfers;

    void archive(Archive& archive) { archive(now, due, transfers); }
  };

  std::uint32_t way_between(NodeId from, NodeId to) const;
  std::uint32_t way_of(PortId port) const;
  void bring_to(NodeId domain, Nanos now);
  void set_due(NodeId domain, Nanos time);
  void share(Domain& domain);

  const Topology& topology_;
  const Wiring& wiring_;
  std::uint32_t first_station_;
  std::vector<Way> ways_;  // out of and into each GPU, and then those of meshes
  std::map<std::pair<NodeId, NodeId>, std::uint32_t> mesh_ways_;
  std::vector<Domain> domains_;  // by first GPU
  std::set<std::pair<Nanos, NodeId>> agenda_;
  std::vector<Transfer*> unsettled_;
};

}  // namespace cnuas::predict
