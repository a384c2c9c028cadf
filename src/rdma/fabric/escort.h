// How a requester knows that an answer may still come.
//
// One thread does the work of every adapter and switch, on a machine that may be busy, so a packet can wait
// here for seconds where on hardware it would wait for microseconds. Such a wait must not count as a loss. So
// a request takes a copy of its sender's escort along, the responder holds that until it has answered, and
// the answer brings it back. Whatever drops a frame drops its escort too, so a requester whose escort is
// alone again has nothing more to wait for. Nothing of this is on the wire.
#pragma once

#include <cstdint>
#include <utility>

namespace cnuas::rdma {

// Not a shared_ptr, whose atomic counts and second word every frame would pay for.
class Escort {
 public:
  // An empty one, as most frames have.
  Escort() = default;
  static Escort make() { return Escort(new std::uint32_t(1)); }

  Escort(const Escort& other) : copies_(other.copies_) {
    if (copies_ != nullptr) ++*copies_;
  }
  Escort(Escort&& other) noexcept : copies_(std::exchange(other.copies_, nullptr)) {}
  Escort& operator=(Escort other) noexcept {
    std::swap(copies_, other.copies_);
    return *this;
  }
  ~Escort() {
    if (copies_ != nullptr && --*copies_ == 0) forget();
  }

  explicit operator bool() const { return copies_ != nullptr; }
  // Whether no copy of it is left.
  bool is_alone() const { return copies_ == nullptr || *copies_ == 1; }

 private:
  explicit Escort(std::uint32_t* copies) : copies_(copies) {}
  void forget();

  std::uint32_t* copies_ = nullptr;
};

}  // namespace cnuas::rdma
