#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>

#include "rdma/nic/mishap.h"

namespace cnuas::rdma {

// A refused command. The program gets the errno; the words are for whoever asks why.
class VerbError : public std::runtime_error {
 public:
  template <typename... Args>
  VerbError(int code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}
  VerbError(int code, const Reason& reason)
      : std::runtime_error(reason.words), code_(code), cause_(reason.cause) {}

  int code() const { return code_; }
  // kOther if the errno says it all.
  Cause cause() const { return cause_; }

 private:
  int code_;
  Cause cause_ = Cause::kOther;
};

}  // namespace cnuas::rdma
