#include "manage/shelf/master_ends.h"

#include <termios.h>

#include "os/socket_owner.h"

namespace cnuas::manage::shelf {

MasterEnd::MasterEnd(os::EventLoop& loop, modbus::Segment& segment, os::Fd device)
    : master_(segment, [this](Bytes reply) { line_.send(reply); }),
      line_(loop, std::move(device), [this](Bytes bytes) { master_.send(bytes); }) {}

PtyEnd::PtyEnd(os::EventLoop& loop, modbus::Segment& segment)
    : master_(segment, [this](Bytes reply) { line_.send(reply); }),
      line_(loop, std::move(pty_.ours), [this](Bytes bytes) { take_request(bytes); }) {}

void PtyEnd::take_request(Bytes bytes) {
  // A reply that the last program left unread would be taken for the answer to this.
  const int terminal = pty_.held_open.get();
  tcflush(terminal, TCIFLUSH);
  // A pty ignores parity, and Debian's tcsetattr() fails if parity is all that a program changes. So the next
  // program must find another speed, even if this one is killed before it can put the old one back.
  if (termios modes{}; tcgetattr(terminal, &modes) == 0 && cfgetospeed(&modes) != B38400) {
    cfsetspeed(&modes, B38400);
    tcsetattr(terminal, TCSANOW, &modes);
  }
  master_.send(bytes);
}

TcpEnd::TcpEnd(os::EventLoop& loop, modbus::Segment& segment)
    : loop_(loop), segment_(segment), port_(os::bind_loopback(SOCK_STREAM)) {
  os::checked(listen(port_.socket.get(), SOMAXCONN), "listen for Modbus masters");
  arrivals_.emplace(loop, port_.socket.get(), EPOLLIN, [this](std::uint32_t) { accept_one(); });
}

void TcpEnd::accept_one() {
  os::Fd connection(accept4(port_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  connections_.remove_if([](const MasterEnd& end) { return end.closed(); });
  // Modbus has no passwords, and its registers can cut the rack's power.
  if (connection && connections_.size() < kMostConnections &&
      os::owner_of_caller(connection.get()) == os::Owner::kUs) {
    connections_.emplace_back(loop_, segment_, std::move(connection));
  }
}

}  // namespace cnuas::manage::shelf
