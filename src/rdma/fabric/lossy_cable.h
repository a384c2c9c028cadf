#pragma once

#include <array>
#include <functional>
#include <map>

#include "base/random.h"
#include "rdma/fabric/port.h"

namespace cnuas::rdma {

// Each is a probability per frame.
struct Impairments {
  double loss = 0;
  double duplication = 0;
  double reordering = 0;  // the frame is held back for up to `max_delay`
  double corruption = 0;  // one bit flips
  Duration max_delay = std::chrono::microseconds(200);
};

// Joins two ports and damages what crosses, the same way each time for a given seed.
class LossyCable {
 public:
  LossyCable(Scheduler& scheduler, Port& one, Port& other, std::uint64_t seed);

  void set_impairments(const Impairments& impairments) { impairments_ = impairments; }
  // Frames for which this holds are lost, whatever the impairments.
  void drop_if(std::function<bool(Bytes)> chosen) { drop_if_ = std::move(chosen); }

 private:
  void carry(std::vector<Frame>& frames, Port& exit);
  void pass_on(Frame frame, Port& exit);
  void release_held();

  Scheduler& scheduler_;
  RandomStream random_;
  Impairments impairments_;
  std::function<bool(Bytes)> drop_if_;
  std::array<Port, 2> ends_;
  std::multimap<Instant, std::pair<Frame, Port*>> held_;
  Timer release_;
};

}  // namespace cnuas::rdma
