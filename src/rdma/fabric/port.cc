#include "rdma/fabric/port.h"

#include <utility>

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

void Port::withhold_credits(bool withheld) {
  if (std::exchange(withholding_, withheld) && !withheld && peer_ != nullptr)
    peer_->credit_observers_.notify();
}

// Both ends change before either is told, so that an observer may send at once.
void Port::update_link() {
  Port* peer = peer_;
  const bool up = peer != nullptr && enabled_ && peer->enabled_;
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
  taps_.notify(Direction::kSent, frame.bytes());
  peer_->taps_.notify(Direction::kReceived, frame.bytes());
  peer_->accept(std::move(frame));
  return true;
}

void Port::loop_back(Frame frame) {
  taps_.notify(Direction::kSent, frame.bytes());
  accept(std::move(frame));
}

void Port::accept(Frame frame) {
  arrived_.push_back(std::move(frame));
  delivery_.arm_at_once();
}

void Port::deliver() {
  delivering_.swap(arrived_);
  receiver_(delivering_);
  delivering_.clear();
}

}  // namespace cnuas::rdma
