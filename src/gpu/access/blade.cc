// The host-mode blade's back end: the rack's process owns the memory, and kernels run here, on a mapping.
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "gpu/access/discovery.h"
#include "gpu/device/context.h"
#include "gpu/rack/protocol.h"
#include "os/unix_socket.h"

namespace cnuas::gpu {
namespace {

using Kind = rack::Request::Kind;

class RackConnection {
 public:
  explicit RackConnection(const std::string& path) {
    try {
      socket_ = os::connect_unix(path, SOCK_SEQPACKET);
    } catch (const std::system_error&) {
      throw DeviceError(Status::kDeviceUnavailable, "this blade's lab is down");
    }
  }

  // Nothing if the rack's process has gone.
  std::optional<rack::Reply> try_to_ask(Kind kind, std::uint64_t value, std::vector<os::Fd>& fds) {
    const std::lock_guard lock(mutex_);
    const rack::Request request{.kind = kind, .value = value};
    if (send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL) < 0) return std::nullopt;
    for (pollfd answered{socket_.get(), POLLIN, 0}; poll(&answered, 1, -1) < 0 && errno == EINTR;) continue;
    rack::Reply reply = 0;
    const ssize_t length =
        os::receive_with_fds(socket_.get(), {reinterpret_cast<std::uint8_t*>(&reply), sizeof reply}, fds);
    return length == sizeof reply ? std::optional(reply) : std::nullopt;
  }

  rack::Reply ask(Kind kind, std::uint64_t value = 0, std::vector<os::Fd>&& fds = {}) {
    if (const std::optional<rack::Reply> reply = try_to_ask(kind, value, fds)) return *reply;
    throw DeviceError(Status::kDeviceUnavailable,
                      "the rack's accelerators do not answer; the lab may be down, and its log says if "
                      "cnuas-gpud is missing");
  }

 private:
  std::mutex mutex_;
  os::Fd socket_;
};

class BladeMemory : public Memory {
 public:
  BladeMemory(const std::string& socket, std::uint64_t index)
      : socket_(socket),
        index_(index),
        rack_(socket),
        link_socket_(std::filesystem::path(socket).replace_filename(rack::link_socket(index))) {
    std::vector<os::Fd> fds;
    const rack::Reply line = rack_.try_to_ask(Kind::kOpen, index, fds).value_or(rack::kRefused);
    if (line < rack::kMaxUsers && fds.size() == 2) {
      bytes_ = lseek(fds[0].get(), 0, SEEK_END);
      memory_ = map_memory(bytes_, fds[0].get());
      board_ = map_memory(sizeof(rack::Board), fds[1].get());
    }
    if (!memory_ || !board_) {
      throw DeviceError(
          Status::kDeviceUnavailable,
          fmt::format("cannot open accelerator {}, which serves {} processes at most; see `cnuas gpu`", index,
                      rack::kMaxUsers));
    }
    user_ = &reinterpret_cast<rack::Board*>(board_.get())->at(index)[line];
  }

  std::uint64_t total_bytes() override { return bytes_; }
  std::uint64_t free_bytes() override { return rack_.ask(Kind::kFreeBytes); }

  std::shared_ptr<std::byte> allocate(std::uint64_t bytes) override {
    return hold(rack_.ask(Kind::kAllocate, bytes));
  }

  std::uint64_t share(const std::byte* allocation) override {
    return rack_.ask(Kind::kShare, allocation - memory_.get());
  }

  std::shared_ptr<std::byte> open_shared(std::uint64_t key, std::uint64_t bytes) override {
    if (const std::uint64_t owner = key % rack::kMaxPerBlade; owner != index_)
      return owner < rack_.ask(Kind::kCount) ? neighbour(owner).open_shared(key, bytes) : nullptr;
    std::shared_ptr<std::byte> memory = hold(rack_.ask(Kind::kOpenShared, key));
    return memory && bytes <= bytes_ - (memory.get() - memory_.get()) ? memory : nullptr;
  }

  std::string link_socket() override { return link_socket_; }

  void note_work(bool starts) override {
    const std::lock_guard lock(user_mutex_);
    user_->note_work(starts);
  }

 private:
  std::shared_ptr<std::byte> hold(rack::Reply offset) {
    if (offset == rack::kRefused) return nullptr;
    return {memory_.get() + offset, [this, offset](std::byte*) {
              std::vector<os::Fd> none;
              rack_.try_to_ask(Kind::kRelease, offset, none);
            }};
  }

  // Another of the blade's accelerators, whether or not this process may see it as a device.
  BladeMemory& neighbour(std::uint64_t index) {
    const std::lock_guard lock(user_mutex_);
    std::unique_ptr<BladeMemory>& found = neighbours_[index];
    if (!found) found = std::make_unique<BladeMemory>(socket_, index);
    return *found;
  }

  std::string socket_;
  std::uint64_t index_;
  RackConnection rack_;
  std::string link_socket_;
  std::uint64_t bytes_ = 0;
  std::shared_ptr<std::byte> memory_, board_;
  std::mutex user_mutex_;
  rack::User* user_ = nullptr;
  std::map<std::uint64_t, std::unique_ptr<BladeMemory>> neighbours_;
};

Usage usage_on_blade(const std::string& socket, std::uint64_t index) {
  std::vector<os::Fd> fds;
  const rack::Reply bytes =
      RackConnection(socket).try_to_ask(Kind::kWatch, index, fds).value_or(rack::kRefused);
  const auto board = fds.size() == 1 ? map_memory(sizeof(rack::Board), fds[0].get()) : nullptr;
  if (!board) throw DeviceError(Status::kDeviceUnavailable, "the rack's accelerators do not answer");
  Usage usage{.total_bytes = bytes};
  for (const rack::User& user : reinterpret_cast<const rack::Board*>(board.get())->at(index)) {
    if (user.pid == 0) continue;
    usage.processes.push_back({user.pid, user.bytes});
    usage.load = std::min(usage.load + user.load_at(std::chrono::steady_clock::now()), 1.0);
  }
  return usage;
}

}  // namespace

std::vector<Found> find_on_blade(const std::string& socket) {
  std::vector<Found> found;
  const rack::Reply count = RackConnection(socket).ask(Kind::kCount);
  for (std::uint64_t index = 0; index < std::min<std::uint64_t>(count, rack::kMaxPerBlade); ++index) {
    found.push_back({"blade",
                     [socket, index](std::uint64_t first_address) {
                       return std::make_unique<Context>(std::make_unique<BladeMemory>(socket, index),
                                                        first_address);
                     },
                     [socket, index] { return usage_on_blade(socket, index); }});
  }
  return found;
}

}  // namespace cnuas::gpu
