#include "rdma/host/event_pipe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <vector>

namespace cnuas::rdma::host {
namespace {

// Beyond what the pipe holds. Only a program that never reads its events comes near it.
constexpr std::size_t kMaxBacklog = 1 << 18;

}  // namespace

EventPipe::EventPipe(os::EventLoop& loop, std::size_t event_size, os::Fd& program_end,
                     std::function<void()> on_closed)
    : event_size_(event_size) {
  int ends[2];
  os::checked(pipe2(ends, O_CLOEXEC), "create an event pipe");
  program_end = os::Fd(ends[0]);
  pipe_ = os::Fd(ends[1]);
  os::checked(fcntl(pipe_.get(), F_SETFL, O_NONBLOCK), "set up an event pipe");
  watch_.emplace(loop, pipe_.get(), 0, [this, on_closed = std::move(on_closed)](std::uint32_t ready) {
    if ((ready & EPOLLERR) == 0) return write_backlog();
    watch_.reset();
    if (on_closed) on_closed();
  });
}

ino_t EventPipe::identity_of(int fd) {
  struct stat status {};
  os::checked(fstat(fd, &status), "identify an event pipe");
  return status.st_ino;
}

bool EventPipe::is_awaited_by(pid_t process) const {
  std::error_code ended;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", process), ended), end;
       !ended && thread != end; thread.increment(ended)) {
    // The call's number, and then its arguments in hexadecimal (proc(5)).
    std::ifstream blocked_in(thread->path() / "syscall");
    long call = -1;
    unsigned fd = 0;
    struct stat status {};
    if (blocked_in >> call >> std::hex >> fd && call == SYS_read &&
        stat((thread->path() / "fd" / std::to_string(fd)).c_str(), &status) == 0 &&
        S_ISFIFO(status.st_mode) && status.st_ino == identity_of(pipe_.get()))
      return true;
  }
  return false;
}

void EventPipe::post(const Event& event) {
  if (!watch_ || backlog_.size() >= kMaxBacklog) return;
  ++posted_[event.element];
  backlog_.push_back(event);
  write_backlog();
}

void EventPipe::write_backlog() {
  while (!backlog_.empty() && write(pipe_.get(), &backlog_.front(), event_size_) > 0) backlog_.pop_front();
  if (watch_) watch_->set_events(backlog_.empty() ? 0U : EPOLLOUT);
}

std::uint32_t EventPipe::withdraw(std::uint64_t element) {
  const auto posted = posted_.extract(element);
  if (!posted) return 0;
  take_back_unread();
  const auto unread =
      std::erase_if(backlog_, [element](const Event& event) { return event.element == element; });
  write_backlog();
  return posted.mapped() - static_cast<std::uint32_t>(unread);
}

// Each event is read whole, by us or by the program, so none is lost or counted twice.
void EventPipe::take_back_unread() {
  // Opening the write end afresh for reading gives a read end whose flags the program does not share.
  const std::string path = fmt::format("/proc/self/fd/{}", pipe_.get());
  const os::Fd reader(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::vector<Event> unread;
  for (Event event; read(reader.get(), &event, event_size_) > 0;) unread.push_back(event);
  backlog_.insert(backlog_.begin(), unread.begin(), unread.end());
}

}  // namespace cnuas::rdma::host
