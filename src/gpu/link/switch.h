// The CnuasLink switch. It takes frames and queues frames, and owns no socket or clock.
//
// Each connection to a port is a lane, with a queue of its own. The programs that share an accelerator each
// have lanes on its port, so they neither pass through a common process nor hold one another up.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "gpu/link/counters.h"
#include "gpu/link/fast_path.h"

namespace cnuas::gpu::link {

// A frame's bytes, which the queues of a broadcast share.
struct Packet {
  static Packet make(Bytes header, Bytes fields = {}, std::size_t more = 0);
  Bytes bytes() const { return {memory.get(), size}; }

  std::shared_ptr<std::uint8_t[]> memory;
  std::size_t size = 0;
  bool brings_shared_memory = false;
};

struct SwitchConfig {
  std::string name;
  std::size_t gpu_ports = kDefaultGpuPorts;
  std::uint64_t fabric = 0;
};

class Switch {
 public:
  // Above these, whoever sends to a lane is paused until half has gone.
  static constexpr std::size_t kQueueBytes = 2 << 20;
  static constexpr std::size_t kQueueFrames = 1024;
  static constexpr std::size_t kMaxLanesPerPort = 256;
  // A lane with this many collectives that wait for other members is paused.
  static constexpr std::size_t kMaxContributions = 64;

  struct Port {
    bool enabled = true;
    bool fast = false;  // its lanes get inboxes
    std::size_t lanes = 0;
    Counters<Counter> counters;
  };

  class Lane {
   public:
    std::size_t port() const { return port_; }
    // While this holds, it must be given no frame.
    bool paused() const { return waits_for_ != 0 || contributions_ >= kMaxContributions; }
    const Packet* next() const { return queue_.empty() ? nullptr : &queue_.front(); }

   private:
    friend class Switch;

    std::size_t port_ = 0;
    std::function<void()> on_change_;
    std::deque<Packet> queue_;
    std::size_t queued_bytes_ = 0;
    std::set<Lane*> waiters_;
    std::size_t waits_for_ = 0;
    std::size_t contributions_ = 0;
    std::optional<GpuId> given_id_;
    std::uint16_t inbox_ = Welcome::kNoInbox;
  };

  explicit Switch(SwitchConfig config);

  const SwitchConfig& config() const { return config_; }
  // The accelerators' ports, then the inter-switch port, then the console.
  std::vector<Port>& ports() { return ports_; }
  std::size_t console_port() const { return config_.gpu_ports + 1; }
  const std::map<GpuId, Lane*>& fdb() const { return fdb_; }
  FastPath& fast_path() { return fast_path_; }

  // `on_change` says that next() or paused() may have changed; it must not call the switch. Null if the port
  // has all the lanes that it can.
  Lane* attach(std::size_t port, std::function<void()> on_change);
  void detach(Lane& lane);
  void receive(Lane& from, const Packet& packet);
  // Takes next() off the queue, as sent or as lost to a reader that has gone.
  void pop(Lane& lane, Counter fate = Counter::kTxFrames);
  void set_enabled(std::size_t port, bool enabled);

 private:
  struct Gathering {
    struct Part {
      Lane* lane = nullptr;
      GpuId source = 0;
      Packet packet;
    };
    FrameType type;
    Contribution terms;
    std::size_t data_bytes = 0;
    std::map<std::uint16_t, Part> parts;  // by index
  };

  void count(const Lane& lane, Counter counter, std::uint64_t amount = 1);
  void deliver(Lane& from, Lane& to, const Packet& packet);
  void enqueue(Lane& to, Packet packet);
  void answer(Lane& from, const Frame& frame, const Packet& packet);
  void welcome(Lane& lane);
  void list_endpoints(Lane& lane, GpuId asker);

  // In switch_offload.cc.
  void contribute(Lane& from, const Frame& frame, const Packet& packet);
  void complete(Lane& last, Gathering& gathering);
  void refuse(Lane& from, const Gathering::Part& part, FrameType type, Contribution terms,
              Contribution::Outcome why);
  void dissolve(const Gathering& gathering);
  void abandon_gatherings_of(const Lane& lane);

  SwitchConfig config_;
  std::vector<Port> ports_;
  std::list<Lane> lanes_;
  std::map<GpuId, Lane*> fdb_;
  std::size_t last_serial_ = 0;
  FastPath fast_path_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, Gathering> gatherings_;  // by group and sequence
};

}  // namespace cnuas::gpu::link
