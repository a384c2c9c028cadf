#include "rdma/switch/infiniband_relay.h"

#include <algorithm>

#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

// No directed route is longer, so no managed fabric is wider.
constexpr unsigned kMaxHops = 64;
// Far above any burst of an adapter's. Only a loop in the multicast tables, which multiplies frames, gets
// here.
constexpr std::size_t kMaxMulticastInBatch = 4096;
// From this depth on, a queue withholds credits from the ports that feed it.
constexpr std::size_t kQueueHighWater = 64;
// Only a sender that ignores credits gets here.
constexpr std::size_t kQueueLimit = 16384;

// A switch port holds its neighbour's keys. The neighbour may not claim more membership than it has,
bool may_send(const RelayPort& port, std::uint16_t pkey) {
  return std::ranges::any_of(port.pkeys, [&](std::uint16_t held) {
    return (pkey & 0x7FFF) != 0 && (held == pkey || held == (pkey | 0x8000));
  });
}

// and is not sent what it would refuse.
bool may_receive(const RelayPort& port, std::uint16_t pkey) {
  return std::ranges::any_of(port.pkeys, [&](std::uint16_t held) { return pkeys_match(held, pkey); });
}

}  // namespace

struct InfiniBandRelay::Queue {
  Queue(Scheduler& scheduler, std::function<void()> on_credit, std::function<void()> on_expiry)
      : resume(scheduler, std::move(on_credit)), lifetime(scheduler, std::move(on_expiry)) {}

  std::deque<Frame> frames;
  PortSet held_senders;
  bool stalled = false;  // the lifetime ran out, and the peer has given no credits since
  Timer resume;
  Timer lifetime;
  Subscription credit_subscription;
};

InfiniBandRelay::InfiniBandRelay(Scheduler& scheduler, Switch& device)
    : scheduler_(scheduler),
      switch_(device),
      ports_(device.port_count() + 1),
      queues_(ports_.size()),
      holds_(ports_.size()),
      port_subscription_(device.port_observers().add([this](std::size_t index) { follow_port(index); })) {
  ports_[0].state = PortState::kActive;
}

InfiniBandRelay::~InfiniBandRelay() = default;

void InfiniBandRelay::follow_port(std::size_t index) {
  const auto number = static_cast<PortNumber>(index + 1);
  const bool up = switch_.carries(index, LinkLayer::kInfiniBand);
  if (up == (ports_[number].state != PortState::kDown)) return;
  ports_[number].state = up ? PortState::kInit : PortState::kDown;
  if (queues_[number]) {
    discard(number, SwitchCounter::kDropLinkDown);
    queues_[number]->stalled = false;
  }
  link_observers_.notify(number);
}

void InfiniBandRelay::count(PortNumber port, SwitchCounter counter) {
  if (port != 0) switch_.counters(port - 1).add(counter);
}

void InfiniBandRelay::receive(std::size_t index, Frame frame) {
  const auto entry = static_cast<PortNumber>(index + 1);
  const Bytes bytes = frame.bytes();
  if (check_lrh(bytes) != ParseResult::kOk) return count(entry, SwitchCounter::kDropMalformed);
  if (!vcrc_matches(bytes)) return count(entry, SwitchCounter::kDropBadVcrc);
  if (frame.count_hop() > kMaxHops) return count(entry, SwitchCounter::kDropLooping);

  const Lrh lrh = lrh_of(bytes);
  const RelayPort& port = ports_[entry];
  if (lrh.virtual_lane == kManagementLane) {
    if (lrh.destination == Lid::kPermissive) return agent_observers_.notify(entry, bytes);
  } else if (port.state < PortState::kArmed) {
    return count(entry, SwitchCounter::kDropPortNotActive);
  } else if (port.enforce_pkeys_inbound && !may_send(port, pkey_of(bytes))) {
    return count(entry, SwitchCounter::kDropBadPKeyIn);
  }
  forward(entry, std::move(frame));
}

void InfiniBandRelay::forward(PortNumber entry, Frame frame) {
  const Lid destination = lrh_of(frame.bytes()).destination;
  if (is_multicast(destination)) return replicate(entry, destination, frame);
  const PortNumber exit = tables_.route(destination);
  if (exit >= ports_.size()) return count(entry, SwitchCounter::kDropNoRoute);
  if (exit == 0) return agent_observers_.notify(entry, frame.bytes());
  if (exit == entry) return count(entry, SwitchCounter::kDropSamePort);
  leave(entry, exit, std::move(frame));
}

void InfiniBandRelay::replicate(PortNumber entry, Lid group, const Frame& frame) {
  const auto found = tables_.multicast.find(group);
  if (found == tables_.multicast.end()) return count(entry, SwitchCounter::kDropNoRoute);
  if (++multicast_in_batch_ > kMaxMulticastInBatch) return count(entry, SwitchCounter::kDropLooping);
  for (std::size_t exit = 1; exit < ports_.size(); ++exit) {
    if (exit != entry && found->second[exit]) leave(entry, static_cast<PortNumber>(exit), frame.clone());
  }
}

void InfiniBandRelay::leave(PortNumber entry, PortNumber exit, Frame frame) {
  const RelayPort& port = ports_[exit];
  if (port.state == PortState::kDown) return count(exit, SwitchCounter::kDropLinkDown);
  const Lrh lrh = lrh_of(frame.bytes());
  if (lrh.virtual_lane == kManagementLane) return switch_.transmit(exit - 1, std::move(frame));

  if (port.state != PortState::kActive) return count(exit, SwitchCounter::kDropExitNotActive);
  if (port.enforce_pkeys_outbound && !may_receive(port, pkey_of(frame.bytes()))) {
    return count(exit, SwitchCounter::kDropBadPKeyOut);
  }
  const auto lanes = port.lanes_from.find(entry);
  const std::uint8_t lane = lanes == port.lanes_from.end() ? 0 : lanes->second[lrh.service_level];
  if (lane == kManagementLane) return count(exit, SwitchCounter::kDropNoLane);
  if (lane != lrh.virtual_lane) move_to_lane(frame.bytes(), lane);

  const bool others_wait = queues_[exit] && !queues_[exit]->frames.empty();
  if (others_wait || !switch_.port(exit - 1).has_credits()) return enqueue(entry, exit, std::move(frame));
  switch_.transmit(exit - 1, std::move(frame));
}

void InfiniBandRelay::enqueue(PortNumber entry, PortNumber exit, Frame frame) {
  if (!queues_[exit]) {
    queues_[exit] = std::make_unique<Queue>(
        scheduler_, [this, exit] { drain(exit); },
        [this, exit] {
          // After the daemon has been held up, the credits and the expiry come in the same turn.
          if (switch_.port(exit - 1).has_credits()) return drain(exit);
          queues_[exit]->stalled = true;
          discard(exit, SwitchCounter::kDropLifetime);
        });
    queues_[exit]->credit_subscription = switch_.port(exit - 1).credit_observers().add([this, exit] {
      queues_[exit]->stalled = false;
      queues_[exit]->resume.arm_at_once();
    });
  }
  Queue& queue = *queues_[exit];
  if (queue.stalled || queue.frames.size() >= kQueueLimit) return count(exit, SwitchCounter::kDropLifetime);
  count(exit, SwitchCounter::kCreditWaits);
  if (queue.frames.empty()) queue.lifetime.arm_after(kHeadOfQueueLifetime);
  queue.frames.push_back(std::move(frame));
  if (queue.frames.size() >= kQueueHighWater && entry != 0 && !queue.held_senders[entry]) {
    queue.held_senders.set(entry);
    ++holds_[entry];
    switch_.port(entry - 1).withhold_credits(true);
  }
}

// A portion at a time, so that the peer can withhold its credits again before it is swamped.
void InfiniBandRelay::drain(PortNumber exit) {
  Queue& queue = *queues_[exit];
  if (!switch_.port(exit - 1).has_credits()) return;
  for (std::size_t sent = 0; sent < kQueueHighWater && !queue.frames.empty(); ++sent) {
    switch_.transmit(exit - 1, std::move(queue.frames.front()));
    queue.frames.pop_front();
  }
  if (queue.frames.empty()) return release_senders(queue);
  queue.lifetime.arm_after(kHeadOfQueueLifetime);
  queue.resume.arm_at_once();
}

void InfiniBandRelay::discard(PortNumber exit, SwitchCounter reason) {
  Queue& queue = *queues_[exit];
  switch_.counters(exit - 1).add(reason, queue.frames.size());
  queue.frames.clear();
  release_senders(queue);
}

void InfiniBandRelay::release_senders(Queue& queue) {
  queue.lifetime.cancel();
  const PortSet held = std::exchange(queue.held_senders, {});
  for (std::size_t entry = 1; entry < ports_.size(); ++entry) {
    if (held[entry] && --holds_[entry] == 0) switch_.port(entry - 1).withhold_credits(false);
  }
}

}  // namespace cnuas::rdma
