#include "os/serial_line.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace cnuas::os {
namespace {

constexpr std::size_t kMostWaiting = 1 << 20;

}  // namespace

SerialLine::SerialLine(EventLoop& loop, Fd device, Receiver receiver, std::function<void()> on_close)
    : device_(std::move(device)), receiver_(std::move(receiver)), on_close_(std::move(on_close)) {
  fcntl(device_.get(), F_SETFL, O_NONBLOCK);
  watch_.emplace(loop, device_.get(), EPOLLIN, [this](std::uint32_t events) {
    if ((events & EPOLLOUT) != 0) flush();
    if (events != EPOLLOUT) receive();
  });
}

void SerialLine::send(Bytes bytes) {
  if (closed() || unsent_.size() > kMostWaiting) return;
  const bool waiting_for_room = !unsent_.empty();
  unsent_.append(bytes.begin(), bytes.end());
  if (!waiting_for_room) flush();
}

void SerialLine::flush() {
  const ssize_t sent = write(device_.get(), unsent_.data(), unsent_.size());
  if (sent >= 0 || errno != EAGAIN) unsent_.erase(0, static_cast<std::size_t>(sent));
  watch_->set_events(unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

void SerialLine::receive() {
  std::array<std::uint8_t, 4096> piece;
  const ssize_t size = read(device_.get(), piece.data(), piece.size());
  if (size > 0) return receiver_({piece.data(), static_cast<std::size_t>(size)});
  if (size < 0 && errno == EAGAIN) return;
  watch_.reset();
  device_ = Fd();
  if (on_close_) on_close_();
}

SerialLine::Receiver split_lines(std::function<void(std::string_view)> take_line) {
  return [take_line = std::move(take_line), line = std::string()](Bytes bytes) mutable {
    for (const std::uint8_t byte : bytes) {
      if (byte != '\n') {
        if (line.size() < kMostWaiting) line += static_cast<char>(byte);
        continue;
      }
      if (line.size() < kMostWaiting) take_line(line);
      line.clear();
    }
  };
}

Pty::Pty() : ours(checked(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "make a pseudo-terminal")) {
  checked(unlockpt(ours.get()), "unlock a pseudo-terminal");
  path = ptsname(ours.get());
  held_open = open_terminal(path);
  fchmod(held_open.get(), S_IRUSR | S_IWUSR);
}

Fd open_terminal(const std::string& path) {
  Fd terminal(checked(open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC), "open " + path));
  termios modes{};
  checked(tcgetattr(terminal.get(), &modes), "use " + path + " as a terminal");
  cfmakeraw(&modes);
  cfsetspeed(&modes, B115200);
  modes.c_cflag |= CLOCAL;
  checked(tcsetattr(terminal.get(), TCSANOW, &modes), "set the modes of " + path);
  return terminal;
}

}  // namespace cnuas::os
