// Finds the MAC address behind a GID, by ARP or neighbour discovery, and answers others who ask for ours.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/observers.h"
#include "base/scheduler.h"
#include "rdma/wire/neighbour.h"

namespace cnuas::rdma {

class Neighbours {
 public:
  using Answer = const std::optional<MacAddress>&;

  Neighbours(Scheduler& scheduler, const MacAddress& own_mac, const std::vector<Gid>& own_gids,
             std::function<void(Frame)> send);

  // What is known without asking. Our own GIDs and multicast groups always are.
  std::optional<MacAddress> known(const Gid& gid) const;

  // Asks on the wire. `done` is called once, from the scheduler, unless the subscription is dropped first;
  // it gets nothing if a second passes with no answer, as in Linux.
  [[nodiscard]] Subscription resolve(const Gid& gid, std::function<void(Answer)> done);

  void receive(const NeighbourMessage& message);

  struct Entry {
    MacAddress mac;
    Instant confirmed;
  };
  const std::map<Gid, Entry>& table() const { return table_; }

 private:
  struct Question {
    Question(Scheduler& scheduler, std::function<void()> on_silence)
        : timer(scheduler, std::move(on_silence)) {}
    Timer timer;
    int times_asked = 0;
    Observers<Answer> waiting;
  };

  bool is_ours(const Gid& gid) const;
  void ask(const Gid& gid);
  void learn(const Gid& gid, const MacAddress& mac);
  void finish(const Gid& gid, Answer answer);

  Scheduler& scheduler_;
  const MacAddress& own_mac_;
  const std::vector<Gid>& own_gids_;
  std::function<void(Frame)> send_;
  std::map<Gid, Entry> table_;
  std::map<Gid, std::unique_ptr<Question>> questions_;
};

}  // namespace cnuas::rdma
