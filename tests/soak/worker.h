// What the soak's programs share: their pace, their check of bytes, and the lines that workers.py reads.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/bytes.h"
#include "base/random.h"

namespace soak {

using cnuas::Bytes;
using cnuas::MutableBytes;
using cnuas::RandomStream;

// "WORD BLADE DETAIL", in one write, because a job's ranks share a pipe.
inline void report(const char* word, const std::string& detail) {
  std::array<char, 64> blade{};
  gethostname(blade.data(), blade.size() - 1);
  std::printf("%s %s %s\n", word, blade.data(), detail.c_str());
  std::fflush(stdout);
}

inline void report_progress(std::size_t bytes_checked) { report("ok", std::to_string(bytes_checked)); }

[[noreturn]] inline void report_wrong(const std::string& what) {
  report("wrong", what);
  std::_Exit(1);
}

// $SOAK_SPOIL names what is to be damaged on arrival, which shows that this check can fail.
inline void check_bytes(const char* what, MutableBytes arrived, Bytes expected) {
  static const char* const spoiled = std::getenv("SOAK_SPOIL");
  if (spoiled != nullptr && std::strcmp(spoiled, what) == 0) arrived.back() ^= 0x10;
  if (std::memcmp(arrived.data(), expected.data(), expected.size()) == 0) return;
  const auto [got, wanted] = std::ranges::mismatch(arrived, expected);
  report_wrong(std::string(what) + ": byte " + std::to_string(got - arrived.begin()) + " of " +
               std::to_string(expected.size()) + " is " + std::to_string(*got) + ", not " +
               std::to_string(*wanted));
}

// From 1 to 2^bits, with each power of two about as likely as any other.
inline std::uint32_t any_size(RandomStream& random, unsigned bits) {
  return static_cast<std::uint32_t>(1 + random.below(std::uint64_t{1} << random.below(bits + 1)));
}

inline void pause_for_about(RandomStream& random, unsigned milliseconds) {
  usleep(static_cast<useconds_t>(random.below(2000 * milliseconds + 1)));
}

}  // namespace soak
