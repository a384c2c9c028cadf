// The faults that stand on one adapter and its link. With none, it has no hold on either.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "rdma/fault/fault_spec.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma {

struct FaultReport {
  enum class State { kWaiting, kActive, kOver };

  std::uint32_t id = 0;
  FaultSpec spec;
  State state = State::kWaiting;
  Instant last_acted = kAtOnce;
  std::uint64_t seen = 0;  // packets or calls that it has looked at
  std::uint64_t dropped = 0, corrupted = 0, duplicated = 0, reordered = 0, delayed = 0;
  std::uint64_t link_downs = 0, failed_verbs = 0, broken_qps = 0;
};

class Injector {
 public:
  // Frames that one fault may be delaying. It drops any more.
  static constexpr std::size_t kMaxHeldFrames = 16384;

  Injector(Scheduler& scheduler, Nic& nic);
  ~Injector();

  // Frames meet the faults in the order of their ids.
  void add(std::uint32_t id, FaultSpec spec);
  // Frames that it was delaying go on at once.
  void remove(std::uint32_t id);
  std::vector<const FaultReport*> reports() const;

 private:
  struct Fault;

  void start_watching(Fault& fault);
  bool counts_in(Fault& fault);
  void activate(Fault& fault);
  void end(Fault& fault);
  void set_link_down(Fault& fault, bool down);
  void break_qps(Fault& fault);
  void update_hooks();
  void admit(std::string_view verb);
  void carry(std::uint32_t after_id, Direction direction, Frame frame);
  void damage(Fault& fault, Direction direction, Frame frame, PacketKind kind, std::size_t guarded_bytes);
  void release(Fault& fault, Instant up_to);

  Scheduler& scheduler_;
  Nic& nic_;
  std::map<std::uint32_t, std::unique_ptr<Fault>> faults_;
};

}  // namespace cnuas::rdma
