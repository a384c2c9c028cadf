// How the lab, a rack's accelerator process (cnuas-gpud) and programs on host-mode blades talk. All the
// sockets are SOCK_SEQPACKET. The lab needs only this header, so it builds without the rest of the wing.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <string>

namespace cnuas::gpu::rack {

inline constexpr std::uint32_t kProtocolVersion = 2;
// In a blade's environment: the socket at which its programs ask for accelerators.
inline constexpr char kSocketVariable[] = "CNUAS_GPU_SOCKET";
// Beside that socket: the accelerator's port on the rack's CnuasLink switch, if it has one.
inline std::string link_socket(std::size_t index) { return "link" + std::to_string(index) + ".sock"; }
inline constexpr std::uint32_t kMaxPerBlade = 16;
inline constexpr std::uint32_t kMaxUsers = 64;  // of one accelerator
inline constexpr std::int64_t kDefaultMemoryMib = 4096;
inline constexpr std::int64_t kMaxMemoryMib = 1 << 20;

// Where a guest's adapters find an accelerator's memory on the bus: above any RAM, with room for the largest.
constexpr std::uint64_t aperture_of(std::uint64_t index) {
  return (std::uint64_t{1} << 50) + index * (kMaxMemoryMib << 20);
}

// One process's line on the board. The process itself keeps the load up to date, so that a launch needs no
// message and an idle lab no timer.
struct User {
  static constexpr double kLoadSeconds = 0.5;

  // The share of recent time in which it had work running.
  double load_at(std::chrono::steady_clock::time_point now) const {
    const double age = std::chrono::duration<double>(now.time_since_epoch()).count() - changed_at;
    const double level = running > 0 ? 1 : 0;
    const double smoothed = level + (load - level) * std::exp(-std::fmax(age, 0) / kLoadSeconds);
    return std::fmin(std::fmax(smoothed, 0), 1);
  }

  // One thread at a time.
  void note_work(bool starts) {
    const auto now = std::chrono::steady_clock::now();
    load = load_at(now);
    changed_at = std::chrono::duration<double>(now.time_since_epoch()).count();
    running += starts ? 1 : -1;
    launches += starts ? 1 : 0;
  }

  std::atomic<std::uint32_t> pid;  // 0 if the line is free
  std::atomic<std::int32_t> running;
  std::atomic<std::uint64_t> bytes, launches;
  std::atomic<double> load, changed_at;
  std::array<char, 16> name;  // need not end in a zero
};

// Shared memory that the lab makes for each blade, and reads for `cnuas gpu`. It is for show only: any of
// the blade's programs can write to it.
using Board = std::array<std::array<User, kMaxUsers>, kMaxPerBlade>;

// From the lab. The descriptors are the blade's board and then either a program's connection, or a
// socket that closes when the guest stops and those of its PCI link. That socket brings back the memory.
struct Handover {
  enum class Kind : std::uint32_t { kProgram, kProxyLink, kVfioUserLink };

  Kind kind = Kind::kProgram;
  std::uint32_t blade = 0;
  std::uint32_t accelerators = 0;
  std::uint32_t linked_accelerator = 0;
  std::uint64_t memory_bytes = 0;
  std::array<char, 1024> blade_directory{};
};

// From a program. Each gets one Reply.
struct Request {
  enum class Kind : std::uint32_t {
    kCount,       // -> how many accelerators the blade has
    kOpen,        // an index -> the user's line; with the memory and the board. It binds the connection.
    kFreeBytes,   // -> bytes
    kAllocate,    // bytes -> an offset in the memory
    kRelease,     // an offset
    kShare,       // an offset -> a key, which is the accelerator's index modulo kMaxPerBlade
    kOpenShared,  // a key -> an offset, to be released. The memory lasts until all have done so.
    kWatch,       // an index -> its bytes; with the board. It takes no line.
  };

  std::uint32_t version = kProtocolVersion;
  Kind kind = Kind::kCount;
  std::uint64_t value = 0;
};

inline constexpr std::uint64_t kRefused = UINT64_MAX;
using Reply = std::uint64_t;

}  // namespace cnuas::gpu::rack
