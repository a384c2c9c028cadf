// System calls that go round libc.
//
// The code that keeps registered pages runs in the middle of malloc, or of a sanitizer's allocator, with
// their locks held. So it calls nothing in libc, where any function may allocate or be intercepted.
#pragma once

#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>
#include <type_traits>

namespace cnuas::rdma::preload {

struct RawCall {
  std::int64_t run() const {
    std::int64_t result = 0;
    register std::uint64_t r10 asm("r10") = arguments[3];
    register std::uint64_t r8 asm("r8") = arguments[4];
    register std::uint64_t r9 asm("r9") = arguments[5];
    asm volatile("syscall"
                 : "=a"(result)
                 : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                   "r"(r9)
                 : "rcx", "r11", "memory");
    return result;
  }

  std::int64_t number;
  std::uint64_t arguments[6];
};

// Gives the result, or minus an errno, and leaves errno alone.
template <typename... Arguments>
std::int64_t raw_call(std::int64_t number, Arguments... arguments) {
  [[maybe_unused]] const auto as_word = []<typename Argument>(Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      return reinterpret_cast<std::uint64_t>(argument);
    } else {
      return static_cast<std::uint64_t>(argument);
    }
  };
  return RawCall{number, {as_word(arguments)...}}.run();
}

}  // namespace cnuas::rdma::preload
