// The three ways in which things go wrong, and the exit status that each gives.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace cnuas {

// The user gave something wrong (exit status 2). The message says where, what and how to fix it.
class InputError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The request was sound but could not be carried out (exit status 1).
class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line);

}  // namespace cnuas

// For our own bugs only: nothing that comes from outside may be able to trip it.
#define CNUAS_CHECK(condition) \
  ((condition) ? void() : ::cnuas::abort_on_broken_invariant(#condition, __FILE__, __LINE__))
