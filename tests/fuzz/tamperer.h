#pragma once

#include <deque>

#include "rdma/fabric/port.h"
#include "rdma/wire/packet.h"
#include "target.h"

namespace cnuas::fuzz {

// Sits on one end of a cable and damages real traffic, in both directions. It mends the checksums afterwards,
// so that the damage gets past them.
class Tamperer {
 public:
  Tamperer(rdma::Port& port, rdma::LinkLayer link_layer, Input& input);
  ~Tamperer() { port_.set_detour(nullptr); }

  // Chooses one of the next few frames.
  void aim(std::size_t within = 8) { frames_until_damage_ = 1 + input_.below(within); }
  void hold_fire() { frames_until_damage_ = 0; }
  // Sends a recent frame again, damaged.
  void replay();
  void inject(Buffer frame, rdma::Direction direction);

  // Told of each damaged frame.
  std::function<void(Bytes)> on_damaged;

 private:
  void carry(rdma::Direction direction, rdma::Frame frame);
  void rewrite_fields(Buffer& frame);
  void mend_checksums(Buffer& frame) const;

  rdma::Port& port_;
  rdma::LinkLayer link_layer_;
  Input& input_;
  std::size_t frames_until_damage_ = 0;
  std::deque<std::pair<rdma::Direction, Buffer>> recent_;
};

inline Buffer bytes_in(const rdma::Frame& frame) { return {frame.bytes().begin(), frame.bytes().end()}; }

}  // namespace cnuas::fuzz
