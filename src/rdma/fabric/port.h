// Ports and the cables between them. Adapters, switches and sockets all meet here, and only here.
#pragma once

#include <functional>
#include <vector>

#include "base/observers.h"
#include "base/scheduler.h"
#include "rdma/fabric/frame.h"

namespace cnuas::rdma {

enum class Direction { kSent, kReceived };

// One end of a cable. A device owns its ports.
class Port {
 public:
  // Gets, in order, all that arrived since the last call; it may move the frames out. It is called from
  // the scheduler, never from inside send(), so devices do not re-enter one another.
  using Receiver = std::function<void(std::vector<Frame>&)>;

  Port(Scheduler& scheduler, Receiver receiver);
  ~Port();

  // Replaces any cable that either port had.
  void plug_into(Port& peer);
  void unplug();
  Port* peer() const { return peer_; }

  // A link is up while it is plugged in and both its ends are enabled.
  bool link_up() const { return link_up_; }
  bool enabled() const { return enabled_; }
  void set_enabled(bool enabled);

  // False if the link is down, and then the frame is lost.
  bool send(Frame frame);
  // Hands the frame to this port's own receiver, whatever the link's state. Taps see it once, as sent.
  void loop_back(Frame frame);

  // InfiniBand's link credits, reduced to one bit. While a port withholds them its peer should hold back all
  // but subnet management; what it sends anyway still arrives.
  void withhold_credits(bool withheld);
  bool has_credits() const { return !link_up_ || !peer_->withholding_; }
  // Told, at once, when the peer gives credits again, and when the link goes down.
  Observers<>& credit_observers() { return credit_observers_; }

  // Told, at once, when link_up() changes.
  Observers<bool>& link_observers() { return link_observers_; }
  // See every frame that crosses this end of the cable.
  Observers<Direction, Bytes>& taps() { return taps_; }

 private:
  void accept(Frame frame);
  void deliver();
  void update_link();

  Receiver receiver_;
  Port* peer_ = nullptr;
  bool enabled_ = true;
  bool link_up_ = false;
  bool withholding_ = false;
  std::vector<Frame> arrived_;
  std::vector<Frame> delivering_;
  Timer delivery_;
  Observers<> credit_observers_;
  Observers<bool> link_observers_;
  Observers<Direction, Bytes> taps_;
};

}  // namespace cnuas::rdma
