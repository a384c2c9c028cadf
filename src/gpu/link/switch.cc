#include "gpu/link/switch.h"

namespace cnuas::gpu::link {
namespace {

// An id that the switch gives out is 0x8000, plus a serial number times 64, plus the port.
constexpr std::size_t kSerials = 511;

Counter counter_for(Flaw flaw) {
  return static_cast<Counter>(static_cast<int>(Counter::kDropBadLength) + static_cast<int>(flaw) -
                              static_cast<int>(Flaw::kLength));
}

Packet from_switch(FrameType type, GpuId to, Bytes payload) {
  return Packet::make(header_of(type, kTheSwitch, to, payload.size()).bytes(), payload);
}

}  // namespace

Packet Packet::make(Bytes header, Bytes fields, std::size_t more) {
  const std::size_t size = header.size() + fields.size() + more;
  Packet packet{std::shared_ptr<std::uint8_t[]>(new std::uint8_t[size]), size};
  std::copy(fields.begin(), fields.end(), std::copy(header.begin(), header.end(), packet.memory.get()));
  return packet;
}

Switch::Switch(SwitchConfig config) : config_(std::move(config)), ports_(config_.gpu_ports + 2) {}

void Switch::count(const Lane& lane, Counter counter, std::uint64_t amount) {
  ports_[lane.port_].counters.add(counter, amount);
}

Switch::Lane* Switch::attach(std::size_t port, std::function<void()> on_change) {
  if (ports_[port].lanes == kMaxLanesPerPort) return nullptr;
  ++ports_[port].lanes;
  Lane& lane = lanes_.emplace_back();
  lane.port_ = port;
  lane.on_change_ = std::move(on_change);
  return &lane;
}

void Switch::detach(Lane& lane) {
  lane.on_change_ = [] {};
  while (lane.next() != nullptr) pop(lane, Counter::kDropLaneClosed);
  abandon_gatherings_of(lane);
  for (Lane& other : lanes_) other.waiters_.erase(&lane);
  std::erase_if(fdb_, [&](const auto& entry) { return entry.second == &lane; });
  if (lane.inbox_ != Welcome::kNoInbox) fast_path_.take_back(lane.inbox_);
  --ports_[lane.port_].lanes;
  lanes_.remove_if([&](const Lane& other) { return &other == &lane; });
}

void Switch::receive(Lane& from, const Packet& packet) {
  count(from, Counter::kRxFrames);
  count(from, Counter::kRxBytes, packet.size);
  Frame frame;
  if (const Flaw flaw = parse_frame(packet.bytes(), frame); flaw != Flaw::kNone)
    return count(from, counter_for(flaw));
  if (frame.type == FrameType::kDiscovery && frame.source == kBroadcast && frame.destination == kTheSwitch &&
      !from.given_id_) {
    return welcome(from);
  }
  if (!ports_[from.port_].enabled) return count(from, Counter::kDropLinkDown);
  if (frame.source >= kTheSwitch) return count(from, Counter::kDropBadSource);
  fdb_[frame.source] = &from;
  if (frame.type == FrameType::kKeepalive) count(from, Counter::kKeepalives);

  if (frame.destination == kTheSwitch) return answer(from, frame, packet);
  if (frame.destination == kBroadcast) {
    count(from, Counter::kBroadcasts);
    for (Lane& to : lanes_) {
      if (to.port_ != from.port_ && to.port_ != console_port() && ports_[to.port_].enabled)
        deliver(from, to, packet);
    }
    return;
  }
  const auto route = fdb_.find(frame.destination);
  route == fdb_.end() ? count(from, Counter::kDropNoRoute) : deliver(from, *route->second, packet);
}

void Switch::deliver(Lane& from, Lane& to, const Packet& packet) {
  if (!ports_[to.port_].enabled) return count(to, Counter::kDropLinkDown);
  enqueue(to, packet);
  if (to.queued_bytes_ < kQueueBytes && to.queue_.size() < kQueueFrames) return;
  if (!to.waiters_.insert(&from).second) return;
  ++from.waits_for_;
  count(from, Counter::kPauses);
  from.on_change_();
}

void Switch::enqueue(Lane& to, Packet packet) {
  to.queued_bytes_ += packet.size;
  to.queue_.push_back(std::move(packet));
  to.on_change_();
}

void Switch::pop(Lane& lane, Counter fate) {
  const std::size_t size = lane.queue_.front().size;
  count(lane, fate);
  if (fate == Counter::kTxFrames) count(lane, Counter::kTxBytes, size);
  lane.queued_bytes_ -= size;
  lane.queue_.pop_front();
  if (lane.queued_bytes_ > kQueueBytes / 2 || lane.queue_.size() > kQueueFrames / 2) return;
  for (Lane* waiter : std::exchange(lane.waiters_, {})) {
    --waiter->waits_for_;
    waiter->on_change_();
  }
}

void Switch::answer(Lane& from, const Frame& frame, const Packet& packet) {
  switch (frame.type) {
    case FrameType::kReduce:
    case FrameType::kGather: return contribute(from, frame, packet);
    case FrameType::kDiscovery: return list_endpoints(from, frame.source);
    case FrameType::kKeepalive:
      return deliver(from, from, from_switch(frame.type, frame.source, frame.payload));
    default: return count(from, Counter::kDropNoRoute);
  }
}

// It is answered on a link that is down too, so that a program can say what is wrong.
void Switch::welcome(Lane& lane) {
  for (std::size_t tries = 0; tries < kSerials && !lane.given_id_; ++tries) {
    const auto id = static_cast<GpuId>(0x8000 + ++last_serial_ % kSerials * 64 + lane.port_);
    if (fdb_.try_emplace(id, &lane).second) lane.given_id_ = id;
  }
  if (!lane.given_id_) return count(lane, Counter::kDropBadSource);
  const Port& port = ports_[lane.port_];
  if (port.fast) lane.inbox_ = fast_path_.lend(lane.port_);
  const Welcome terms{config_.fabric, static_cast<std::uint16_t>(lane.port_), lane.inbox_, port.enabled};
  Packet packet = from_switch(FrameType::kDiscovery, *lane.given_id_, terms.fields().bytes());
  packet.brings_shared_memory = lane.inbox_ != Welcome::kNoInbox;
  enqueue(lane, std::move(packet));
}

void Switch::list_endpoints(Lane& lane, GpuId asker) {
  std::vector<std::uint8_t> list;
  for (const auto& [id, holder] : fdb_) {
    const Fields entry = Fields().put<2>(id).put<2>(holder->port_);
    if (ports_[holder->port_].enabled && list.size() < kMaxPayloadBytes)
      list.insert(list.end(), entry.bytes().begin(), entry.bytes().end());
  }
  deliver(lane, lane, from_switch(FrameType::kDiscovery, asker, list));
}

// Frames are lost from here on, and nothing resends them, so the lanes that asked for an id are told.
void Switch::set_enabled(std::size_t port, bool enabled) {
  if (std::exchange(ports_[port].enabled, enabled) == enabled || enabled) return;
  ports_[port].counters.add(Counter::kLinkDowned);
  for (Lane& lane : lanes_) {
    if (lane.port_ == port) {
      // What the switch itself has said, such as a welcome, still arrives.
      while (lane.next() != nullptr && load_big_endian<GpuId>(&lane.next()->memory[4]) != kTheSwitch)
        pop(lane, Counter::kDropLinkDown);
      abandon_gatherings_of(lane);
    }
    if (lane.given_id_)
      enqueue(lane, from_switch(FrameType::kDoorbell, *lane.given_id_, Fields().put<2>(port).bytes()));
  }
}

}  // namespace cnuas::gpu::link
