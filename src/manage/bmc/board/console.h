// A guest's serial console, shared: QEMU serves one client, and both the BMC and users want to be it.
#pragma once

#include <list>

#include "base/observers.h"
#include "os/serial_line.h"
#include "os/unix_socket.h"

namespace cnuas::manage::bmc {

class Console {
 public:
  Console(os::EventLoop& loop, std::filesystem::path qemu_socket, std::filesystem::path shared_socket);

  const std::filesystem::path& shared_socket() const { return shared_socket_; }
  // Connects to QEMU, if it is there and is not connected yet.
  void connect();
  void type(Bytes keys);
  Observers<Bytes>& output() { return output_; }

 private:
  os::EventLoop& loop_;
  std::filesystem::path qemu_socket_, shared_socket_;
  Observers<Bytes> output_;
  std::optional<os::SerialLine> qemu_;
  std::list<os::SerialLine> users_;
  os::UnixListener listener_;
};

}  // namespace cnuas::manage::bmc
