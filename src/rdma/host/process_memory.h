#pragma once

#include <sys/types.h>

#include <optional>

#include "os/event_loop.h"
#include "rdma/nic/address_space.h"

namespace cnuas::rdma::host {

// Another process's memory, by address. Nothing is pinned, so what it unmaps faults.
class ProcessMemory final : public AddressSpace {
 public:
  // `lifeline` hangs up when the process ends or execs, and from then on everything faults, since the process
  // id and the addresses may have come to mean something else. `memory_file`, its /proc/self/mem, may be
  // empty.
  ProcessMemory(os::EventLoop& loop, pid_t process, os::Fd lifeline, os::Fd memory_file);

  bool alive() const { return watch_.has_value(); }

  std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) override;
  std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) override;
  bool has_ended() const override { return !alive() || memory_is_gone_; }

 private:
  enum class Direction { kRead, kWrite };

  std::uint64_t copy(Direction direction, std::span<const Extent> remote, std::span<const iovec> local);
  std::uint64_t copy_through_file(Direction direction, std::span<const Extent> remote,
                                  std::span<const iovec> local);

  pid_t process_;
  os::Fd lifeline_;
  os::Fd memory_file_;
  bool direct_copy_forbidden_ = false;
  bool memory_is_gone_ = false;  // which comes before the lifeline hangs up
  std::optional<os::Watch> watch_;
};

}  // namespace cnuas::rdma::host
