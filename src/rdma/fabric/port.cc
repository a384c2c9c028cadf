#include "rdma/fabric/port.h"

#include <utility>

#include "rdma/fabric/dcb.h"

namespace cnuas::rdma {

Port::Port(Scheduler& scheduler, Receiver receiver)
    : receiver_(std::move(receiver)), delivery_(scheduler, [this] { deliver(); }) {}

Port::~Port() {
  link_up_ = false;  // only the peer is told: our own device is already half destroyed
  unplug();
}

void Port::plug_into(Port& peer) {
  unplug();
  peer.unplug();
  peer_ = &peer;
  peer.peer_ = this;
  update_link();
}

void Port::unplug() {
  if (peer_ == nullptr) return;
  Port& peer = *std::exchange(peer_, nullptr);
  peer.peer_ = nullptr;
  update_link();
  peer.update_link();
}

void Port::set_enabled(bool enabled) {
  enabled_ = enabled;
  update_link();
}

void Port::set_cut(bool cut) {
  cut_ = cut;
  update_link();
}

void Port::advertise(const Dcb* dcb) {
  dcb_ = dcb;
  if (peer_ != nullptr) peer_->dcb_observers_.notify();
}

BitRate Port::rate() const {
  const BitRate own = dcb_ != nullptr ? dcb_->rate : BitRate();
  const BitRate peers = peer_dcb() != nullptr ? peer_dcb()->rate : BitRate();
  return own.is_zero() || peers.is_zero() ? own + peers : std::min(own, peers);
}

void Port::withhold_credits(bool withheld) {
  if (std::exchange(withholding_, withheld) && !withheld && peer_ != nullptr)
    peer_->credit_observers_.notify();
}

void Port::hold_back_ethernet(bool held) {
  if (std::exchange(holding_back_, held) && !held && peer_ != nullptr) peer_->credit_observers_.notify();
}

// Both ends change before either is told, so that an observer may send at once.
void Port::update_link() {
  Port* peer = peer_;
  const bool up = peer != nullptr && enabled_ && peer->enabled_ && !cut_ && !peer->cut_;
  if (std::exchange(link_up_, up) == up) return;
  if (peer != nullptr) peer->link_up_ = up;
  link_observers_.notify(up);
  if (peer != nullptr) peer->link_observers_.notify(up);
  if (up) return;
  credit_observers_.notify();
  if (peer != nullptr) peer->credit_observers_.notify();
}

bool Port::send(Frame frame) {
  if (!link_up_) return false;
  if (!taps_.empty()) taps_.notify(Direction::kSent, frame.bytes());
  if (detour_) {
    detour_(Direction::kSent, std::move(frame));
  } else {
    peer_->arrive(std::move(frame));
  }
  return true;
}

void Port::arrive(Frame&& frame) {
  if (detour_) return detour_(Direction::kReceived, std::move(frame));
  if (!taps_.empty()) taps_.notify(Direction::kReceived, frame.bytes());
  accept(std::move(frame));
}

void Port::resume(Direction direction, Frame frame) {
  if (!link_up_) return;
  if (direction == Direction::kSent) return peer_->arrive(std::move(frame));
  taps_.notify(Direction::kReceived, frame.bytes());
  accept(std::move(frame));
}

void Port::loop_back(Frame frame) {
  taps_.notify(Direction::kSent, frame.bytes());
  accept(std::move(frame));
}

void Port::accept(Frame&& frame) {
  arrived_.push_back(std::move(frame));
  delivery_.arm_at_once();
}

void Port::deliver() {
  delivering_.swap(arrived_);
  receiver_(delivering_);
  delivering_.clear();
}

}  // namespace cnuas::rdma
