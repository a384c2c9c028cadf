// What the preloaded shim and the kernel stand-in say to each other. Both come from the same build.
//
// Opening /dev/infiniband/NAME makes one SOCK_SEQPACKET connection to the blade's kKernelSocket, which the
// shim keeps hidden. Each system call on the device is then one Request and one Reply, one at a time.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace cnuas::rdma::host {

// `cnuas exec` sets this to the blade's directory, which holds:
//   sys/, dev/   what the program sees in place of the RDMA parts of /sys and /dev
//   proc/        the same for the boot id
//   hostname     the blade's name, and a newline
//   addresses    its adapters' IPv4 addresses, one a line; the first is the blade's own
//   hosts        every blade of the lab: "ADDRESS NAME" lines
inline constexpr char kBladeRootVariable[] = "CNUAS_BLADE_ROOT";
inline constexpr char kKernelSocket[] = "kernel.sock";
// A SOCK_STREAM socket beside it, which gives whoever connects the text that explains its failures.
inline constexpr char kWhySocket[] = "why.sock";
// Another, to which a process connects to say that it is exiting with 0, and so does not hang.
inline constexpr char kGoodEndSocket[] = "good-end.sock";
inline constexpr char kTraceVariable[] = "CNUAS_TRACE";

inline constexpr std::uint32_t kProtocolVersion = 1;
inline constexpr std::size_t kMaxMessageSize = 1 << 16;

enum class Call : std::uint32_t {
  // Body: the device's name ("uverbs0"). Argument: kProtocolVersion. The reply's first descriptor is the one
  // for the program. For uverbs that is the memfd holding the queues, and a second is the doorbell's eventfd.
  kOpen,
  // Body: the bytes written. A uverbs command that names a completion channel brings its descriptor along.
  // For one that registers memory, the argument has RegionFlags. If the memory is an accelerator's, the
  // address is where the process has it mapped.
  kWrite,
  // Argument: the buffer's size. Address: the buffer.
  kRead,
  // Argument: the request. Address: its pointer. Body: what that points to.
  kIoctl,
  // Sent by each process, on any uverbs device, before it first registers memory. It brings the other end of
  // its socket for memory_protocol.h, and then its /proc/self/mem if it can. Address: its marker, or 0 (see
  // ProcessMemory).
  kShareMemory,
  // Argument: the handle of a region that has kMayBeOnFiles. Body: its FilePages in one file. It brings a
  // descriptor of that file.
  kWatchFile,
};

enum RegionFlags : std::uint8_t { kCannotBePinned = 1, kMayBeOnFiles = 2 };

struct Request {
  Call call = Call::kOpen;
  std::uint32_t reserved = 0;
  std::uint64_t argument = 0;
  std::uint64_t address = 0;
};

// Followed by its stores, each directly followed by its bytes, without padding.
struct Reply {
  std::int64_t result = 0;  // the system call's, or minus an errno
  std::uint64_t store_count = 0;
};

// The stand-in's copy_to_user(). Stores are carried out in order, also when the result is an error.
struct Store {
  enum class Kind : std::uint32_t {
    kBytes,
    // These have no bytes: the number of the reply's next descriptor is stored, as an int.
    kDescriptor,
    // A pipe of ib_uverbs_async_event_desc. Its end of file means that the lab is gone.
    kAsyncEventDescriptor,
  };

  std::uint64_t address = 0;
  std::uint32_t size = 0;
  Kind kind = Kind::kBytes;
};

// Management devices. A subnet manager sends MADs by the hundred thousand, so ordinary ones make no call:
// the program's descriptor is a SOCK_SEQPACKET socket, and each message on it, either way, is one write or
// read. A longer one, which RMPP carries, is in a memfd. kWrite brings it along, with its length as the
// argument. A token on the socket says that kRead has one, and that stores the memfd at the start of the
// buffer.
inline constexpr std::size_t kShortMadMessage = 64 + 256;
inline constexpr int kLongMadToken = 1;  // its length

// At offset 0 of a uverbs memfd. An empty POST_SEND marks its queue pair here instead of making a call.
struct Doorbells {
  static constexpr std::size_t kMappedSize = 1 << 16;
  static constexpr std::uint32_t kMaxHandle = 1 << 17;  // exclusive

  // True if the caller must now add 1 to the eventfd; false if the stand-in has been woken already.
  bool ring(std::uint32_t qp_handle) {
    const std::uint32_t word = qp_handle / 64;
    rung[word].fetch_or(std::uint64_t{1} << qp_handle % 64);
    words_rung[word / 64].fetch_or(std::uint64_t{1} << word % 64);
    return signalled.exchange(1) == 0;
  }

  // Until a queue pair is in RTS, its doorbell goes as an ordinary call, so that the post can be refused.
  bool is_open(std::uint32_t qp_handle) const { return (open[qp_handle / 64] >> qp_handle % 64 & 1) != 0; }
  void set_open(std::uint32_t qp_handle, bool is) {
    if (is != is_open(qp_handle)) open[qp_handle / 64] ^= std::uint64_t{1} << qp_handle % 64;
  }

  std::atomic<std::uint64_t> signalled;
  std::array<std::atomic<std::uint64_t>, kMaxHandle / 64 / 64> words_rung;
  std::array<std::atomic<std::uint64_t>, kMaxHandle / 64> rung;
  std::array<std::atomic<std::uint64_t>, kMaxHandle / 64> open;
};
static_assert(sizeof(Doorbells) <= Doorbells::kMappedSize);

}  // namespace cnuas::rdma::host
