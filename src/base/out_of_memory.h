// Running out of memory, in words where the standard library has "std::bad_alloc".
#pragma once

#include <cstring>
#include <new>
#include <system_error>

namespace cnuas {

// What `new` throws in our own programs (os/program.h).
class OutOfMemory : public std::bad_alloc {
 public:
  const char* what() const noexcept override {
    return "out of memory; ask for less, or allow more (see `ulimit -v`, and the limit of the job or "
           "container)";
  }
};

// An exception's message, for where it is shown. A library cannot choose what `new` throws, so it needs this.
inline const char* words_for(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return OutOfMemory().what();
  // std::thread gives nothing but this when there is no room for a stack.
  if (std::strcmp(error.what(), std::strerror(EAGAIN)) == 0)
    return "cannot start a thread: out of memory or of processes (see `ulimit -v` and `ulimit -u`)";
  return error.what();
}

}  // namespace cnuas
