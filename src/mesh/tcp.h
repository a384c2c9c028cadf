// The TCP connections between hosts, over IPv4.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "os/event_loop.h"

namespace cnuas::mesh {

class TcpListener {
 public:
  // Gets a non-blocking socket, and the caller's address.
  using Handler = std::function<void(os::Fd, const std::string&)>;

  // `where` is "[INTERFACE or ADDRESS][:PORT]"; by default it is all addresses and any port. Throws
  // InputError.
  TcpListener(os::EventLoop& loop, const std::string& where, Handler on_connection);

  // "NAME:PORT", for others to call.
  const std::string& address() const { return address_; }

 private:
  void accept_one();

  Handler on_connection_;
  os::Fd socket_;
  std::string address_;
  std::optional<os::Watch> watch_;
  Timer resume_;
};

// One try at the address in a file. Reading that and resolving a name can block, so a thread does it.
class Call {
 public:
  // Gets a non-blocking socket and the address, or else no socket and the reason. It may destroy the call.
  using Handler = std::function<void(os::Fd, const std::string&)>;

  Call(os::EventLoop& loop, const std::filesystem::path& address_file, Handler on_end);

 private:
  os::Fd answer_;
  std::optional<os::Watch> watch_;
};

std::string own_host_name();

}  // namespace cnuas::mesh
