// An open /dev/infiniband/uverbsN, which is one ibv_context. It translates commands for the NIC and owns what
// they create. uverbs_device.cc, uverbs_memory.cc, uverbs_queues.cc and uverbs_qp.cc hold the commands.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "rdma/host/event_pipe.h"
#include "rdma/host/file_guard.h"
#include "rdma/host/process_memory.h"
#include "rdma/host/queue_memory.h"
#include "rdma/host/uverbs_command.h"
#include "rdma/nic/nic.h"
#include "rdma/nic/numbered.h"
#include "rdma/nic/rxe_rings.h"

namespace cnuas::rdma::host {

class UverbsFile final : public DeviceFile {
 public:
  UverbsFile(os::EventLoop& loop, Nic& nic, Processes& processes);
  ~UverbsFile() override;

  std::vector<int> descriptors_for_program() const override { return {memory_.fd(), doorbell_.get()}; }
  void handle(SystemCall& call) override;

 private:
  using Command = const UverbsCommand&;

  static constexpr std::uint32_t kCompletionVectors = 4;

  // An object that is nothing here but the NIC's number for it.
  struct Plain {
    std::uint32_t number = 0;
  };

  struct Region {
    std::unique_ptr<ProcessMemory::Pin> pages;
    std::shared_ptr<FileGuard> guard;  // null unless they may be on files
    std::uint32_t number = 0;
  };

  template <typename RingType>
  struct SharedRing {
    QueueMemory::Block block;
    RingType ring;
  };

  // `cookie` is the program's pointer to its own object, by which events name it.
  struct Cq {
    std::uint64_t cookie = 0;
    SharedRing<CompletionRing> queue;
    std::shared_ptr<EventPipe> channel;
    std::uint32_t number = 0;
  };

  struct Srq {
    std::uint64_t cookie = 0;
    SharedRing<ReceiveRing> queue;
    std::uint32_t number = 0;
  };

  struct Qp {
    std::uint64_t cookie = 0;
    ibv_qp_cap capacity{};
    bool signal_all = false;
    SharedRing<SendRing> sends;
    std::optional<SharedRing<ReceiveRing>> receives;
    std::map<Gid, std::set<Lid>> groups;  // each with the LIDs under which it was attached
    std::uint32_t number = 0;
  };

  // Thrown by a command that needs a peer's MAC first. It is run again when that is known.
  struct Unresolved {
    Gid gid;
  };

  void run(SystemCall& call, bool is_first_attempt);
  void dispatch(Command command);
  void share_memory(SystemCall& call);
  void watch_file(SystemCall& call);
  void answer_doorbells();
  MacAddress peer_mac_for(const ibv_ah_attr& address) const;
  EventHandler event_handler_for(std::uint64_t cookie);
  std::pair<QueueMemory::Block, Ring> allocate_ring(RingShape shape);

  void get_context(Command command);
  void query_device(Command command);
  void query_port(Command command);

  void allocate_pd(Command command);
  void free_pd(Command command);
  void register_region(Command command);
  void deregister_region(Command command);
  void allocate_window(Command command);
  void free_window(Command command);

  void create_channel(Command command);
  void create_cq(Command command);
  void resize_cq(Command command);
  void request_notification(Command command);
  void destroy_cq(Command command);
  void create_srq(Command command);
  void modify_srq(Command command);
  void query_srq(Command command);
  void destroy_srq(Command command);

  void create_address_handle(Command command);
  void destroy_address_handle(Command command);
  void create_qp(Command command);
  void modify_qp(Command command);
  void post_send(Command command);
  void query_qp(Command command);
  void destroy_qp(Command command);
  void attach_multicast(Command command);
  void detach_multicast(Command command);

  os::EventLoop& loop_;
  Nic& nic_;
  Processes& processes_;
  const NicLimits& limits_;
  QueueMemory memory_;
  QueueMemory::Block doorbell_block_;
  Doorbells& doorbells_;
  os::Fd doorbell_;
  os::Watch doorbell_watch_;
  std::optional<EventPipe> async_events_;  // from GET_CONTEXT on
  std::map<ino_t, std::shared_ptr<EventPipe>> channels_;

  // By the program's handle. Another file's objects have none here, so they cannot be named.
  Numbered<Plain> pds_;
  Numbered<Region> regions_;
  Numbered<Plain> windows_;
  Numbered<Plain> address_handles_;
  Numbered<Cq> cqs_;
  Numbered<Srq> srqs_;
  Numbered<Qp> qps_;

  Subscription port_events_;
  Subscription resolution_;
  std::optional<Timer> command_turn_;
};

}  // namespace cnuas::rdma::host
