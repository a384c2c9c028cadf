// Asking for memory ahead of its use, which changes no result. In a large fabric nothing stays in the cache
// from one turn to the next. A processor drops requests beyond a hundred or so, so they are spread over the
// work, in stages of which each finds in the cache what the one before asked for. Only station.cc includes
// this.
#pragma once

#include "predict/network/station.h"

namespace cnuas::predict {

inline constexpr std::uint32_t kPacketsAhead = 6;  // in a queue or an inbox
inline constexpr std::ptrdiff_t kArrivalsAhead = 32;
inline constexpr std::size_t kHostsAhead = 4;

inline void prefetch_whole(const auto& object) {
  for (std::size_t byte = 0; byte < sizeof(object); byte += kCacheLine)
    prefetch(reinterpret_cast<const char*>(&object), byte);
}

void Station::prefetch_turn(std::size_t turns_ahead) const {  // NOLINT(misc-definitions-in-headers)
  constexpr std::uint32_t kMostPackets = 64;
  constexpr std::size_t kMostPorts = 32;
  if (turns_ahead == kTurnsAhead) return prefetch_whole(*this);
  if (turns_ahead == 3) return prefetch_whole(nodes_.front());
  for (const Inbox& inbox : nodes_.front().mailbox.inboxes()) {
    turns_ahead == 2 ? prefetch(&inbox)
                     : inbox.packets.prefetch_from(0, std::min(inbox.packets.size(), kMostPackets));
  }
  for (std::size_t port = 0; port < std::min<std::size_t>(nodes_.front().ports, kMostPorts); ++port)
    turns_ahead == 2 ? prefetch(&ports_[port]) : prefetch(&queues_[port]);
}

// While the port before `next` is served.
inline void Station::prefetch_ports(std::size_t next, std::size_t end) const {
  prefetch(ports_.data(), next + 10);
  if (next + 6 < end) prefetch(ports_[next + 6].peer_inbox);
  if (next + 3 >= end) return;
  const Batch<Packet>& far_end = ports_[next + 3].peer_inbox->packets;
  far_end.prefetch_from(far_end.size(), kPacketsAhead);
  queues_[next + 3].packets.prefetch_from(0, kPacketsAhead);
}

// While the node `current` takes its turn. That may be up to kHostsAhead before the first host.
inline void Station::prefetch_hosts(std::size_t current) const {
  constexpr std::uint32_t kSendersOfATurn = 10;
  const auto host = [&](std::size_t ahead) {
    return current + ahead >= switches_ && current + ahead < nodes_.size() ? &nodes_[current + ahead]
                                                                           : nullptr;
  };
  if (const Node* node = host(kHostsAhead)) prefetch_whole(*node);
  if (const Node* node = host(3)) {
    const PortIndex port = node->first_port;
    prefetch(&ports_[port]);
    prefetch(&queues_[queue_of(port, 0)]);
    prefetch(&details_[port].counters.delivered_bytes);
    prefetch(&details_[port].wake_at);
    prefetch(&details_[port].wakes_on_time);
    prefetch_whole(rotas_[queue_of(port, 0)]);
  }
  if (const Node* node = host(2)) {
    const Batch<Packet>& packets = node->mailbox.inboxes().front().packets;
    packets.prefetch_from(0, std::min(packets.size(), 4 * kPacketsAhead));
    rotas_[queue_of(node->first_port, 0)].prefetch_lists();
    queues_[queue_of(node->first_port, 0)].packets.prefetch_from(0, 2);
  }
  const Node* node = host(1);
  if (node == nullptr) return;
  rotas_[queue_of(node->first_port, 0)].prefetch_senders(*table_, kSendersOfATurn,
                                                         details_[node->first_port].wakes_on_time);
  for (const Packet& packet : node->mailbox.inboxes().front().packets) {
    // An array, because a branch on the kind could not be predicted.
    const void* const ends[] = {&table_->senders[packet.flow], &table_->receivers[packet.flow]};
    prefetch(static_cast<const char*>(ends[packet.kind == Packet::Kind::kData ? 1 : 0]));
    if (((packet.flags & Packet::kCongested) != 0) & (packet.kind != Packet::Kind::kData)) [[unlikely]]
      prefetch_whole(table_->senders[packet.flow]);
  }
}

}  // namespace cnuas::predict
