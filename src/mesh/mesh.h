// Keeps this task connected to the others. Each calls those with lower numbers, again and again, so they can
// start in any order and a lost one can come back.
#pragma once

#include <list>

#include "mesh/channel.h"
#include "mesh/task.h"
#include "mesh/tcp.h"

namespace cnuas::mesh {

// What the tasks must agree on.
struct Purpose {
  std::string kind;         // "lab" or "sweep"
  std::string description;  // all that makes it this one and no other
  bool star = false;        // the others talk to host 0 alone
};

// Until settle(), it throws Failure out of the event loop if this task cannot join the others or they do not
// all come in time. After that, trouble is only reported.
class Mesh : public Post {
 public:
  Mesh(os::EventLoop& loop, const Task& task, const Purpose& purpose,
       std::function<void(const std::string&)> report);

  void settle() { settled_ = true; }

  bool is_present(std::size_t host) const override { return peers_[host].connection != nullptr; }
  void send(std::size_t host, Topic topic, Bytes head, Bytes body) override;
  std::size_t backlog(std::size_t host) const override;

  // Sends what the sockets take now, and not in the loop's next turn, which may never come.
  void flush();

  // Its machine's, or empty if it has never been seen.
  const std::string& name_of(std::size_t host) const { return peers_[host].name; }
  // Why it is absent.
  const std::string& trouble_with(std::size_t host) const { return peers_[host].trouble; }

 private:
  struct Connection {
    std::unique_ptr<Channel> channel;
    std::string address;
    std::optional<std::size_t> called;
    std::optional<std::size_t> host;  // once it has been admitted
    bool greeted = false;
    unsigned silent_beats = 0;
  };
  struct Peer {
    Connection* connection = nullptr;
    std::string name;
    std::string trouble;
    std::unique_ptr<Call> call;
    std::unique_ptr<Timer> redial;  // for those that we call
    Duration pause{};
  };

  bool talks_to(std::size_t host) const;
  void call(std::size_t host);
  void call_later(std::size_t host, const std::string& trouble);
  void adopt(os::Fd socket, const std::string& address, std::optional<std::size_t> called);
  void take_hello(Connection& connection, std::string_view hello);
  void forget(Connection& connection, const Channel::Ending& ending);
  void lose(std::size_t host, const std::string& reason);
  void note_refusal(const std::string& words);
  void beat();
  [[noreturn]] void give_up() const;

  os::EventLoop& loop_;
  Task task_;
  Purpose purpose_;
  std::function<void(const std::string&)> report_;
  std::vector<std::string> hello_;
  MeetingPlace place_;
  Tls tls_;
  std::list<Connection> connections_;
  std::vector<Peer> peers_;
  bool settled_ = false;
  std::vector<std::string> refusals_;  // those reported since a host last joined
  TcpListener listener_;
  Timer beat_;
  Timer deadline_;
};

}  // namespace cnuas::mesh
