#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>

namespace cnuas::rdma {

// A refused command. The program gets the errno; the words are for whoever asks why.
class VerbError : public std::runtime_error {
 public:
  template <typename... Args>
  VerbError(int code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}

  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace cnuas::rdma
