#include "manage/bmc/board/console.h"

namespace cnuas::manage::bmc {

Console::Console(os::EventLoop& loop, std::filesystem::path qemu_socket, std::filesystem::path shared_socket)
    : loop_(loop),
      qemu_socket_(std::move(qemu_socket)),
      shared_socket_(std::move(shared_socket)),
      listener_(loop, shared_socket_, SOCK_STREAM, [this](os::Fd user) {
        users_.remove_if([](const os::SerialLine& line) { return line.closed(); });
        users_.emplace_back(loop_, std::move(user), [this](Bytes keys) { type(keys); });
      }) {}

void Console::connect() {
  if (qemu_ && !qemu_->closed()) return;
  const auto show = [this](Bytes text) {
    for (os::SerialLine& user : users_) user.send(text);
    output_.notify(text);
  };
  try {
    qemu_.emplace(loop_, os::connect_unix(qemu_socket_, SOCK_STREAM | SOCK_NONBLOCK), show,
                  [this] { users_.clear(); });
  } catch (const std::system_error&) {
    return;  // it is not listening yet
  }
}

void Console::type(Bytes keys) {
  if (qemu_) qemu_->send(keys);
}

}  // namespace cnuas::manage::bmc
