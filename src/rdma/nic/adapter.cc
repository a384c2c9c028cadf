#include "rdma/nic/adapter.h"

#include <algorithm>

#include "rdma/wire/congestion.h"

namespace cnuas::rdma {
namespace {

constexpr std::size_t kMishapsKept = 64;
constexpr std::size_t kDestroyedQpsKept = 64;
constexpr Duration kFirstWatchInterval = std::chrono::microseconds(50);
constexpr Duration kLastWatchInterval = std::chrono::milliseconds(20);

// Adapters number their queue pairs differently, so that a program which mixes up its own number and its
// peer's fails here as it would on hardware.
std::uint32_t first_qp_number(const MacAddress& mac) {
  return 0x100 * (1 + (mac.bytes[4] * 16U + mac.bytes[5]) % 255);
}

bool is_response(MessageKind kind) {
  return kind == MessageKind::kAcknowledge || kind == MessageKind::kAtomicAcknowledge ||
         kind == MessageKind::kReadResponse;
}

}  // namespace

Adapter::Adapter(Scheduler& clock, NicConfig configuration)
    : scheduler(clock),
      config(std::move(configuration)),
      port(scheduler, config, *this),
      pds("protection domain", config.limits.max_pd),
      keys(config.limits.max_mr),
      cqs("completion queue", config.limits.max_cq),
      srqs("shared receive queue", config.limits.max_srq),
      address_handles("address handle", config.limits.max_ah),
      qps("queue pair", config.limits.max_qp, first_qp_number(config.mac)),
      transmit_(scheduler, [this] { transmit_slice(); }),
      watch_(scheduler, [this] { tend_watched(); }),
      settings_subscription_(port.settings_observers().add([this] {
        refresh_routes();
        follow_link_settings();
      })),
      credit_subscription_(port.cable().credit_observers().add([this] { transmit_.arm_at_once(); })),
      resume_subscription_(port.resume_observers().add([this] { transmit_.arm_at_once(); })),
      dcb_subscription_(port.cable().dcb_observers().add([this] { follow_link_settings(); })) {}

void Adapter::receive(const Packet& packet, const Frame& frame) {
  const std::optional<Grh>& grh = packet.route.grh;
  if (!grh || !grh->destination.is_multicast()) {
    deliver(packet.bth.destination_qp, packet, frame);
  } else if (packet.bth.destination_qp != kMulticastQp) {
    count(NicCounter::kDropMalformed);
  } else if (const auto group = groups.find(grh->destination); group != groups.end()) {
    for (const std::uint32_t member : group->second) deliver(member, packet, frame);
  } else {
    count(NicCounter::kDropNotForUs);
  }
}

void Adapter::deliver(std::uint32_t number, const Packet& packet, const Frame& frame) {
  QueuePair* qp = unsettled_ != nullptr && unsettled_->number() == number ? unsettled_ : qps.find(number);
  if (qp == nullptr) return turn_away(qp, packet, NicCounter::kDropUnknownQp);

  const bool for_requester = is_response(traits_of(packet.bth.opcode).kind);
  if (qp != unsettled_ || for_requester != unsettled_is_requester_) end_of_batch();
  if (const std::optional<NicCounter> refusal = qp->admit(packet)) return turn_away(qp, packet, *refusal);
  const Route& route = packet.route;
  if (route.link_layer == LinkLayer::kEthernet &&
      (route.grh->traffic_class & kEcnMask) == kCongestionExperienced)
    qp->answer_congestion_mark(packet);

  unsettled_ = qp;
  unsettled_is_requester_ = for_requester;
  if (for_requester) {
    qp->requester().receive(packet);
  } else {
    qp->responder().receive(packet, frame);
  }
}

// A reliable sender finds out for itself that its packets are lost, but nothing tells the others.
void Adapter::turn_away(QueuePair* qp, const Packet& packet, NicCounter reason) {
  if (qp != nullptr && packet.bth.opcode == kCongestionNotification && qp->take_cnp(packet)) return;
  count(reason);
  const Transport transport = packet.bth.opcode.transport();
  if (transport != Transport::kUd && transport != Transport::kUc) return;
  if (qp != nullptr) return qp->note_silent_drop(reason, packet);
  if (std::exchange(last_unknown_qp_, packet.bth.destination_qp) == packet.bth.destination_qp) return;
  record({.kind = Mishap::Kind::kDrop,
          .cause = Cause::kWrongQpNumber,
          .what = fmt::format("dropped {} from {} for queue pair {:#x}, which does not exist",
                              name_of(packet.bth.opcode), sender_of(packet), packet.bth.destination_qp)});
}

void Adapter::follow_link_settings() {
  const Dcb* link = config.link_layer == LinkLayer::kEthernet ? port.cable().peer_dcb() : nullptr;
  if (link == nullptr ? !pacer_ : pacer_ && *link == pacer_->link()) return;
  pacer_.reset();
  if (link != nullptr) pacer_ = std::make_unique<Pacer>(*this, ready_, *link);
  for (const auto& [number, qp] : qps) qp->restart_congestion_control();
  transmit_.arm_at_once();
}

void Adapter::end_of_batch() {
  QueuePair* qp = std::exchange(unsettled_, nullptr);
  if (qp == nullptr) return;
  if (unsettled_is_requester_) {
    qp->requester().settle();
  } else {
    qp->responder().settle();
  }
}

void Adapter::schedule(QueuePair& qp) {
  if (!std::exchange(qp.scheduled, true)) ready_.push_back(qp.number());
  transmit_.arm_at_once();
}

void Adapter::transmit_slice() {
  // Turns that send nothing cost time too.
  constexpr int kMaxTurns = 256;
  if (config.link_layer == LinkLayer::kInfiniBand ? !port.cable().has_credits() : port.cable().is_held_back())
    return;
  if (pacer_) return transmit_.arm_at(pacer_->transmit());
  burst.begin_slice();
  for (int turn = 0; turn < kMaxTurns && !ready_.empty() && !burst.slice_is_full(); ++turn) {
    QueuePair* qp = qps.find(ready_.front());
    ready_.pop_front();
    if (qp == nullptr) continue;
    qp->scheduled = false;
    qp->transmit();
    if (burst.slice_is_full()) schedule(*qp);
  }
  if (!ready_.empty()) transmit_.arm_at_once();
}

void Adapter::watch(const QueuePair& qp) {
  watched_.insert(qp.number());
  watch_interval_ = kFirstWatchInterval;
  watch_.arm_at_once();
}

void Adapter::tend_watched() {
  // A copy, because tending one queue pair can overflow a completion queue and so add another.
  for (const std::uint32_t number : std::vector(watched_.begin(), watched_.end())) {
    QueuePair* qp = qps.find(number);
    if (qp == nullptr || !qp->tend()) watched_.erase(number);
  }
  if (watched_.empty() || watch_.armed()) return;
  watch_.arm_after(watch_interval_);
  watch_interval_ = std::min(watch_interval_ * 2, kLastWatchInterval);
}

// Routes hold our own LID, GID and virtual lane, which a subnet manager may change at any time.
void Adapter::refresh_routes() {
  if (config.link_layer == LinkLayer::kEthernet) return;
  for (const auto& [number, handle] : address_handles) {
    handle->route = port.route_to(handle->address, handle->route.roce.destination);
  }
  for (const auto& [number, qp] : qps) qp->refresh_route();
}

void Adapter::record(Mishap mishap) {
  mishap.when = scheduler.now();
  if (QueuePair* qp = mishap.qp != 0 ? qps.find(mishap.qp) : nullptr) {
    if (qp->is_orphaned() && !mishap.inherited) return qp->withhold(std::move(mishap));
    mishap.process = qp->spec().owner;
  }
  if (mishaps.size() == kMishapsKept) mishaps.pop_front();
  mishap_observers.notify(mishaps.emplace_back(std::move(mishap)));
}

// A program that hangs is usually killed before anybody asks why.
void Adapter::record_hangs(const QueuePair& qp) {
  std::vector<Mishap> hangs;
  qp.find_hangs(hangs);
  for (Mishap& hang : hangs) record(std::move(hang));
}

// A program that fails takes its peer down, whose failure is then explained from this report.
void Adapter::remember_destroyed(QueuePair& qp) {
  qp.report_work();
  qp.record_if_inherited(false);
  record_hangs(qp);
  if (destroyed_qps.size() == kDestroyedQpsKept) destroyed_qps.pop_back();
  destroyed_qps.emplace_front(qp.report()).destroyed = true;
}

}  // namespace cnuas::rdma
