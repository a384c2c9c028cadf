#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <optional>
#include <unordered_map>

#include "os/event_loop.h"

namespace cnuas::rdma::host {

// A completion channel or the asynchronous event queue: a pipe, which the program reads and polls directly.
class EventPipe {
 public:
  // ib_uverbs_async_event_desc. A completion event is only its first field.
  struct Event {
    std::uint64_t element = 0;
    std::uint32_t type = 0;
    std::uint32_t reserved = 0;
  };

  // `program_end` gets the read end. `on_closed`, if given, may destroy the pipe.
  EventPipe(os::EventLoop& loop, std::size_t event_size, os::Fd& program_end,
            std::function<void()> on_closed);

  // Identifies the pipe whichever end `fd` is.
  static ino_t identity_of(int fd);

  bool closed() const { return !watch_; }
  // Whether a thread of the process is blocked in a read of it.
  bool is_awaited_by(pid_t process) const;
  void post(const Event& event);

  // For an object that is being destroyed: takes back its unread events, which would hand the program a
  // dangling pointer, and gives the number that were read, for which libibverbs awaits acknowledgements.
  std::uint32_t withdraw(std::uint64_t element);

 private:
  void write_backlog();
  void take_back_unread();

  std::size_t event_size_;
  os::Fd pipe_;
  std::deque<Event> backlog_;
  std::unordered_map<std::uint64_t, std::uint32_t> posted_;
  std::optional<os::Watch> watch_;  // empty once the program has closed its end
};

}  // namespace cnuas::rdma::host
