// `cnuas exec` on another host's blade. The command talks as to a guest's agent, and we carry its bytes to a
// process on that host (session_agent.h) and back. The agent's protocol keeps them within a small window.
#pragma once

#include "lab/running/lab.h"
#include "mesh/post.h"
#include "os/child.h"
#include "os/stream.h"

namespace cnuas::lab::split {

// With this option and a blade, the daemon's program is a session's agent.
inline constexpr char kSessionOption[] = "--session";

class Sessions {
 public:
  Sessions(Lab& lab, mesh::Post& post);

  // The socket for a blade on another host. Each connection to it is a session.
  std::filesystem::path door_to(const std::string& blade);

 private:
  // The other host, the topic on which we send to it, and the number that the command's host chose.
  using Id = std::tuple<std::size_t, mesh::Topic, std::uint64_t>;

  void start_agent(const Id& id, const std::string& blade);
  void add_end(const Id& id, os::Fd socket);
  void pass_on(const Id& id, Bytes bytes);
  void end_all_with(std::size_t host);
  void forget_ended();

  Lab& lab_;
  mesh::Post& post_;
  std::uint64_t last_number_ = 0;
  Timer sweep_;
  std::vector<std::unique_ptr<os::Child>> agents_;
  std::map<Id, std::unique_ptr<os::Stream>> ends_;
  std::map<std::string, os::UnixListener> doors_;
  std::array<Subscription, 4> subscriptions_;
};

}  // namespace cnuas::lab::split
