#pragma once

#include <algorithm>
#include <cstdint>

#include "base/observers.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

// Gives out ids: 1, 2, 3 and so on in a lab on one host. The hosts of a split lab each have their own share
// of the numbers, and skip those below what another has given, so that ids still rise with time.
class Numbering {
 public:
  explicit Numbering(const Placement& placement) : placement_(placement) {}

  std::uint64_t next() {
    for (++highest_; giver_of(highest_) != placement_.own_host;) ++highest_;
    observers_.notify();
    return highest_;
  }
  std::size_t giver_of(std::uint64_t id) const { return (id - 1) % placement_.hosts; }

  std::uint64_t highest() const { return highest_; }
  void skip_to(std::uint64_t given_elsewhere) { highest_ = std::max(highest_, given_elsewhere); }
  // Told of each that is given here.
  Observers<>& observers() { return observers_; }

 private:
  const Placement& placement_;
  std::uint64_t highest_ = 0;
  Observers<> observers_;
};

}  // namespace cnuas::lab
