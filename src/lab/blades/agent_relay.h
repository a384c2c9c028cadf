// Joins each `cnuas exec` to a guest's agent, over the guest's one port (abi/cnuas_agent.h).
#pragma once

#include <map>
#include <memory>

#include "os/stream.h"
#include "os/unix_socket.h"

namespace cnuas::lab {

class AgentRelay {
 public:
  AgentRelay(os::EventLoop& loop, os::Fd port, const std::filesystem::path& socket);

  // Whether the guest has booted and takes commands.
  bool ready() const { return ready_; }

 private:
  void admit(os::Fd socket);
  std::size_t from_agent(Bytes waiting);
  std::size_t from_client(std::uint32_t session, Bytes waiting);
  void forget_departed();

  os::EventLoop& loop_;
  bool ready_ = false;
  std::uint32_t last_session_ = 0;
  os::Stream port_;
  std::map<std::uint32_t, std::unique_ptr<os::Stream>> clients_;
  Timer sweep_;
  os::UnixListener listener_;
};

}  // namespace cnuas::lab
