#include "predict/network/nvlink.h"

#include <cmath>

namespace cnuas::predict {

Nvlink::Nvlink(const Topology& topology, const Wiring& wiring, std::uint32_t first_station)
    : topology_(topology),
      wiring_(wiring),
      first_station_(first_station),
      ways_(2 * std::size_t{topology.gpus}),
      domains_(topology.gpus) {
  for (NodeId gpu = 0; gpu < topology.gpus; ++gpu) {
    for (const auto& [peer, rate] : wiring[gpu].mesh) {
      mesh_ways_[{gpu, peer}] = static_cast<std::uint32_t>(ways_.size());
      ways_.emplace_back();
    }
  }
  for (PortId port = 0; port < topology.ports(); ++port) {
    if (const std::uint32_t way = way_of(port); way != kNoWay)
      ways_[way].full_capacity = ways_[way].capacity += topology.link_of(port).rate;
  }
}

std::uint32_t Nvlink::way_between(NodeId from, NodeId to) const {
  if (!topology_.is_gpu(from)) return 2 * to + 1;
  return topology_.is_gpu(to) ? mesh_ways_.at({from, to}) : 2 * from;
}

std::uint32_t Nvlink::way_of(PortId port) const {
  const Link& link = topology_.link_of(port);
  if (!topology_.is_nvlink(link) || !topology_.is_gpu(std::min(link.a, link.b))) return kNoWay;
  return way_between(topology_.node_of(port), topology_.node_of(far_end(port)));
}

void Nvlink::start(Nanos now, FlowId flow, const Message& message) {
  const auto [gpu, peer] = std::minmax(message.source, message.destination);
  Transfer transfer{.flow = flow, .bytes = message.bytes, .left = static_cast<double>(message.bytes)};
  if (topology_.is_gpu(peer) && !wiring_.in_mesh(gpu, peer)) {
    transfer.ways = {2 * message.source, 2 * message.destination + 1};
  } else {
    transfer.ways[0] = way_between(message.source, message.destination);
  }
  BitRate wanted = message.rate_limit.is_zero() ? BitRate::bps(INT64_MAX) : message.rate_limit;
  for (const std::uint32_t way : transfer.path()) {
    wanted = std::min(wanted, ways_[way].full_capacity);
    transfer.round_trip += 2 * wiring_[gpu].nvlink_delay.count();
  }
  transfer.wanted_rate = wanted.bytes_per_nanosecond();
  bring_to(wiring_[gpu].domain, now);
  domains_[wiring_[gpu].domain].transfers.push_back(transfer);
}

void Nvlink::set_link(Nanos now, std::uint32_t link, bool up) {
  if (way_of(2 * link) == kNoWay) return;
  const Link& changed = topology_.links[link];
  for (const PortId port : {2 * link, 2 * link + 1})
    ways_[way_of(port)].capacity += changed.rate * (up ? 1 : -1);
  bring_to(wiring_[std::min(changed.a, changed.b)].domain, now);
}

// Only ever to the time of an event, so that the rounding does not depend on how time is cut into windows.
void Nvlink::bring_to(NodeId domain, Nanos now) {
  Domain& state = domains_[domain];
  if (const Nanos elapsed = now - std::exchange(state.now, now); elapsed > 0) {
    for (Transfer& transfer : state.transfers) transfer.left -= transfer.rate * static_cast<double>(elapsed);
  }
  set_due(domain, now);
}

void Nvlink::set_due(NodeId domain, Nanos time) {
  const Nanos before = std::exchange(domains_[domain].due, time);
  if (before == time) return;
  agenda_.erase({before, domain});
  if (time != kNoTime) agenda_.emplace(time, domain);
}

void Nvlink::advance(Nanos until, std::vector<Notice>& notices) {
  while (next_activity() < until) {
    const Nanos now = agenda_.begin()->first;
    const NodeId first_gpu = agenda_.begin()->second;
    bring_to(first_gpu, now);
    Domain& domain = domains_[first_gpu];
    const auto is_over = [now](const Transfer& transfer) { return transfer.ends <= now; };
    for (const Transfer& transfer : domain.transfers) {
      if (!is_over(transfer)) continue;
      for (const std::uint32_t way : transfer.path()) ways_[way].carried += transfer.bytes;
      ways_[transfer.path().back()].delivered += transfer.bytes;
      const std::uint32_t station = first_station_ + first_gpu;
      notices.push_back({now, now, transfer.flow, station, Notice::Kind::kSent});
      notices.push_back(
          {now + transfer.round_trip, now, transfer.flow, station, Notice::Kind::kAcknowledged});
    }
    std::erase_if(domain.transfers, is_over);
    share(domain);
    Nanos next = kNoTime;
    for (Transfer& transfer : domain.transfers) {
      const double time = transfer.rate > 0 ? std::ceil(transfer.left / transfer.rate) : HUGE_VAL;
      transfer.ends = time > kMaxDuration ? kNoTime : now + static_cast<Nanos>(std::max(1.0, time));
      next = std::min(next, transfer.ends);
    }
    set_due(first_gpu, next);
  }
}

// Weighted max-min fairness: all get the same share of what they ask for, until a way is full. Those on it
// stay at that share, and the others go on.
void Nvlink::share(Domain& domain) {
  constexpr double kRounding = 1 + 1e-9;
  unsettled_.clear();
  for (Transfer& transfer : domain.transfers) {
    unsettled_.push_back(&transfer);
    for (const std::uint32_t way : transfer.path())
      ways_[way].free = ways_[way].capacity.bytes_per_nanosecond();
  }
  const auto for_each_way = [this](auto visit) {
    for (Transfer* transfer : unsettled_) {
      for (const std::uint32_t way : transfer->path()) visit(ways_[way], *transfer);
    }
  };
  while (!unsettled_.empty()) {
    double share = 1;
    for_each_way([](Way& way, Transfer&) { way.asked = 0; });
    for_each_way([](Way& way, Transfer& transfer) { way.asked += transfer.wanted_rate; });
    for_each_way([&](Way& way, Transfer& transfer) {
      share = std::min(share, way.free / way.asked);
      transfer.rate = -1;
    });
    for_each_way([&](Way& way, Transfer& transfer) {
      if (std::min(1.0, way.free / way.asked) <= share * kRounding)
        transfer.rate = share * transfer.wanted_rate;
    });
    for_each_way([](Way& way, Transfer& transfer) {
      if (transfer.rate >= 0) way.free = std::max(0.0, way.free - transfer.rate);
    });
    std::erase_if(unsettled_, [](const Transfer* transfer) { return transfer->rate >= 0; });
  }
}

void Nvlink::count(std::vector<PortCounters>& by_port) const {
  std::vector<bool> seen(ways_.size());
  for (PortId port = 0; port < topology_.ports(); ++port) {
    const std::uint32_t way = way_of(port);
    if (way == kNoWay) continue;
    by_port[port].wire_bytes +=
        scale(ways_[way].carried, topology_.link_of(port).rate, ways_[way].full_capacity);
    if (!seen[way]) by_port[far_end(port)].delivered_bytes += ways_[way].delivered;
    seen[way] = true;
  }
}

void Nvlink::archive(Archive& archive) {
  for (Way& way : ways_) archive(way);
  for (NodeId domain = 0; domain < domains_.size(); ++domain) {
    archive(domains_[domain]);
    if (domains_[domain].due != kNoTime) agenda_.emplace(domains_[domain].due, domain);
  }
}

}  // namespace cnuas::predict
