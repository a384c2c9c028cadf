// The program's side of one open /dev/infiniband file, and its calls to the kernel stand-in.
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "rdma/host/protocol.h"

namespace cnuas::rdma::preload {

enum class FileKind { kVerbs, kConnectionManager, kManagement, kAsyncEvents };

struct SharedWithChildren;

struct OpenFile {
  // Null if memory is short. Files of asynchronous events have no socket and make no calls.
  static OpenFile* create(FileKind kind);
  // Leaves the descriptors to the table.
  void destroy();

  // Looks, without waiting.
  bool check_lab_is_gone();

  FileKind kind = FileKind::kVerbs;
  std::uint64_t serial = 0;  // unlike its address and its descriptor, never used again
  dev_t device_number = 0;   // what fstat() shows
  ino_t inode = 0;           // what is really behind the program's descriptor

  // The descriptors that the program does not know of. The table sets them, and moves them out of its way.
  std::atomic<int> socket = -1;
  std::atomic<int> doorbell = -1;
  std::atomic<int> memory_socket = -1;  // the process has one, in a file of its own (memory_link.cc)
  std::array<std::atomic<int>*, 3> hidden() { return {&socket, &doorbell, &memory_socket}; }

  // Guarded by the table's lock. The file goes when both are zero.
  int descriptors = 0;
  int calls_in_progress = 0;

  std::atomic<bool> has_regions = false;  // or has had
  SharedWithChildren* shared = nullptr;
  host::Doorbells* doorbells = nullptr;
  std::atomic<bool> lab_is_gone = false;
  std::atomic<std::uint32_t> mad_agents = 0;  // a bit for each that is registered

  // The provider's own functions, where we have put ours in their place.
  decltype(ibv_context_ops::poll_cq) poll_cq = nullptr;
  decltype(verbs_context::create_cq_ex) create_cq_ex = nullptr;
  decltype(verbs_context::create_qp_ex) create_qp_ex = nullptr;
  std::atomic<decltype(ibv_cq_ex::start_poll)> start_poll = nullptr;
  std::atomic<unsigned> empty_polls = 0;
};

// Descriptors that came with a reply. Those that nobody takes are closed.
class ReceivedDescriptors {
 public:
  static constexpr std::size_t kMax = 4;

  ReceivedDescriptors() = default;
  ReceivedDescriptors(const ReceivedDescriptors&) = delete;
  ~ReceivedDescriptors();

  void add(int fd) { fds_[count_++] = fd; }
  // The next one, or -1.
  int take() { return taken_ < count_ ? fds_[taken_++] : -1; }

 private:
  std::array<int, kMax> fds_{};
  std::size_t count_ = 0;
  std::size_t taken_ = 0;
};

struct Message {
  host::Request request;
  std::span<const char> body;
  std::span<const char> appendix;  // sent as the end of the body
  std::span<const int> descriptors;
};

// One request and its reply, whose stores it carries out. The result is the system call's, or minus an errno.
// The caller has turned cancellation off.
std::int64_t call(OpenFile& file, const Message& message, ReceivedDescriptors& left_over);
std::int64_t call(OpenFile& file, const Message& message);

}  // namespace cnuas::rdma::preload
