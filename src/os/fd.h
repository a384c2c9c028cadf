#pragma once

#include <string_view>
#include <utility>

namespace cnuas::os {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int raw) : raw_(raw) {}
  Fd(Fd&& other) noexcept : raw_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Fd();

  int get() const { return raw_; }
  int release() { return std::exchange(raw_, -1); }
  explicit operator bool() const { return raw_ >= 0; }

 private:
  int raw_ = -1;
};

// Throws std::system_error for errno; `doing` completes "cannot ...".
[[noreturn]] void throw_errno(std::string_view doing);

template <typename Result>
Result checked(Result result, std::string_view doing) {
  if (result < 0) throw_errno(doing);
  return result;
}

}  // namespace cnuas::os
