// A subnet manager's directed SMPs: many wait, some are on their way, and something happens when all are
// done.
#pragma once

#include <deque>

#include "rdma/subnet/mad_port.h"
#include "rdma/subnet/subnet_map.h"

namespace cnuas::rdma::subnet {

class SmpQueue {
 public:
  using Path = std::vector<PortNumber>;

  // Told, in words, of an SMP that was refused or not answered. All the others are dropped.
  using OnFailure = std::function<void(const Path&, const std::string&)>;

  SmpQueue(Scheduler& scheduler, MadPort& port, OnFailure on_failure);

  template <typename Attribute, typename Done>
  void get(const Path& path, std::uint32_t modifier, Done done) {
    add<Attribute>(Method::kGet, path, modifier, {}, std::move(done));
  }
  // `done` gets the attribute as it now stands.
  template <typename Attribute, typename Done>
  void set(const Path& path, std::uint32_t modifier, const Attribute& attribute, Done done) {
    add(Method::kSet, path, modifier, attribute, std::move(done));
  }
  template <typename Attribute>
  void set(const Path& path, std::uint32_t modifier, const Attribute& attribute) {
    set(path, modifier, attribute, [](const Attribute&) {});
  }
  // Silence is no failure here: not everything at the end of a cable has an agent.
  template <typename Done>
  void probe(const Path& path, Done done) {
    get<NodeInfo>(path, 0, std::move(done));
    waiting_.back().optional = true;
  }

  // Calls `next` once, from the scheduler, when nothing is left, not even what the callbacks have added.
  void then(std::function<void()> next);
  void clear();

  std::uint64_t sent() const { return sent_; }

 private:
  struct Entry {
    Method method{};
    std::uint16_t attribute = 0;
    std::uint32_t modifier = 0;
    Path path;
    SmpData data{};
    std::function<void(Bytes)> done;
    bool optional = false;
  };

  template <typename Attribute, typename Done>
  void add(Method method, const Path& path, std::uint32_t modifier, const Attribute& attribute, Done done) {
    Entry& entry = waiting_.emplace_back(Entry{method, Attribute::kId, modifier, path});
    if (method == Method::kSet) write_over(entry.data, attribute);
    entry.done = [done = std::move(done)](Bytes data) { done(read_as<Attribute>(data)); };
    pump_.arm_at_once();
  }

  void pump();
  void finish(const MadHeader& header, const SmpData* data);

  OnFailure on_failure_;
  MadAgent agent_;
  std::deque<Entry> waiting_;
  std::map<std::uint32_t, Entry> on_their_way_;
  std::function<void()> next_;
  std::uint64_t sent_ = 0;
  Timer pump_;
};

}  // namespace cnuas::rdma::subnet
