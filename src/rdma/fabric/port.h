// Ports and the cables between them. Adapters, switches and sockets all meet here, and only here.
#pragma once

#include <functional>
#include <vector>

#include "base/observers.h"
#include "base/scheduler.h"
#include "base/units.h"
#include "rdma/fabric/frame.h"

namespace cnuas::rdma {

enum class Direction { kSent, kReceived };

struct Dcb;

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

  // A link is up while it is plugged in and both its ends are enabled, unless it is cut.
  bool link_up() const { return link_up_; }
  bool enabled() const { return enabled_; }
  void set_enabled(bool enabled);
  // For injected faults, which must not disturb what the device itself has chosen.
  void set_cut(bool cut);
  bool is_cut() const { return cut_; }

  // False if the link is down, and then the frame is lost.
  bool send(Frame frame);
  // Hands the frame to this port's own receiver, whatever the link's state. Taps see it once, as sent.
  void loop_back(Frame frame);

  // InfiniBand's link credits, reduced to one bit. While a port withholds them its peer should hold back all
  // but subnet management; what it sends anyway still arrives.
  void withhold_credits(bool withheld);
  bool has_credits() const { return !link_up_ || !peer_->withholding_; }
  // The same for Ethernet, which has nothing of the kind on the wire: see switch/back_pressure.h.
  void hold_back_ethernet(bool held);
  bool is_held_back() const { return link_up_ && peer_->holding_back_; }
  // Told, at once, when the peer lets either go on again, and when the link goes down.
  Observers<>& credit_observers() { return credit_observers_; }

  // Stands in for DCBX and the negotiation of a rate: a switch port shows its settings to its peer, and an
  // adapter adopts them. They must stay valid until the next call.
  void advertise(const Dcb* dcb);
  const Dcb* peer_dcb() const { return link_up_ ? peer_->dcb_ : nullptr; }
  // The lower of the two ends' rates, or 0 if neither has one.
  BitRate rate() const;
  // Told, at once, when the peer advertises anew.
  Observers<>& dcb_observers() { return dcb_observers_; }

  // Frames that cross this end go to `detour` instead, after the sender's taps and before the receiver's. It
  // calls resume(), then or later, for those that are to go on.
  void set_detour(std::function<void(Direction, Frame)> detour) { detour_ = std::move(detour); }
  void resume(Direction direction, Frame frame);

  // Told, at once, when link_up() changes.
  Observers<bool>& link_observers() { return link_observers_; }
  // See every frame that crosses this end of the cable.
  Observers<Direction, Bytes>& taps() { return taps_; }

 private:
  void arrive(Frame&& frame);
  void accept(Frame&& frame);
  void deliver();
  void update_link();

  Receiver receiver_;
  Port* peer_ = nullptr;
  bool enabled_ = true;
  bool cut_ = false;
  bool link_up_ = false;
  bool withholding_ = false;
  bool holding_back_ = false;
  const Dcb* dcb_ = nullptr;
  std::function<void(Direction, Frame)> detour_;
  std::vector<Frame> arrived_;
  std::vector<Frame> delivering_;
  Timer delivery_;
  Observers<> credit_observers_;
  Observers<> dcb_observers_;
  Observers<bool> link_observers_;
  Observers<Direction, Bytes> taps_;
};

}  // namespace cnuas::rdma
