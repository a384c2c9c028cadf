// For tests: adapters with queues and memory of their own, joined by a lossy cable, in virtual time.
#pragma once

#include <gmock/gmock.h>

#include <deque>

#include "rdma/fabric/lossy_cable.h"
#include "rdma/nic/nic.h"

namespace cnuas::rdma::test {

using namespace std::chrono_literals;

inline constexpr std::uint32_t kAllRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                            IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                            IBV_ACCESS_MW_BIND;
inline constexpr std::uint32_t kQKey = 0x1234;

// An address is an index into `bytes`.
struct Memory final : AddressSpace {
  std::uint64_t read(std::span<const Extent> from, std::span<const iovec> to) override;
  std::uint64_t write(std::span<const Extent> to, std::span<const iovec> from) override;
  bool has_ended() const override { return ended; }

  std::vector<std::uint8_t> at(std::uint64_t address, std::size_t length) const;
  std::uint64_t word_at(std::uint64_t address) const;

  std::vector<std::uint8_t> bytes;
  std::uint64_t unmapped_from = ~std::uint64_t{0};
  bool ended = false;
};

struct Sends final : SendQueue {
  bool fetch(SendRequest& request) override;
  void release(std::uint32_t count) override { released += count; }
  void clear() override { posted.clear(); }

  std::deque<SendRequest> posted;
  std::uint32_t released = 0;
};

struct Receives final : ReceiveQueue {
  bool fetch(ReceiveRequest& request) override;
  std::uint32_t waiting() const override { return static_cast<std::uint32_t>(posted.size()); }
  void clear() override { posted.clear(); }

  std::deque<ReceiveRequest> posted;
};

struct Completions final : CompletionSink {
  bool push(const ibv_wc& completion) override;
  std::uint32_t waiting() const override { return static_cast<std::uint32_t>(entries.size()); }
  std::vector<ibv_wc_status> statuses() const;

  std::vector<ibv_wc> entries;
  std::size_t capacity = ~std::size_t{0};
  int notifications = 0;
};

struct Options {
  ibv_qp_type type = IBV_QPT_RC;
  LinkLayer link_layer = LinkLayer::kEthernet;
  std::uint8_t gid_index = 1;
  ibv_mtu mtu = IBV_MTU_1024;
  std::uint32_t first_psn = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t retry_count = 7;
  std::uint8_t rnr_retry = 7;
  std::uint8_t rd_atomic = 4;
  std::uint32_t qp_rights = kAllRights;
  bool shared_receives = false;
  bool connect = true;
  std::size_t memory_size = 1 << 16;
  std::uint64_t seed = 1;
};

// An adapter with one queue pair, and random memory that is all registered under `key`.
struct Node {
  Node(Scheduler& scheduler, std::uint8_t number, const Options& options);
  // On somebody else's adapter, which must be destroyed first.
  Node(Nic& adapter, const Options& options);

  ibv_ah_attr address(std::uint8_t gid_index) const;
  void move_to(ibv_qp_state state);
  // Takes the queue pair from RESET as far as `last`.
  void connect_to(const Node& peer, const Options& options, ibv_qp_state last = IBV_QPS_RTS);

  std::uint32_t register_region(std::uint64_t address, std::uint64_t length, std::uint32_t rights);
  // Signalled. Nothing happens until the scheduler runs, so the caller may still change the request.
  SendRequest& post(std::uint32_t opcode, std::uint32_t length, std::uint64_t local = 0,
                    std::uint64_t remote = 0);
  ReceiveRequest& post_receive(std::uint32_t length, std::uint64_t address = 0);

  ibv_qp_state state() const { return nic.query_qp(qp).qp_state; }
  std::uint64_t counter(NicCounter which) const { return nic.port().counters()[which]; }

  std::shared_ptr<Memory> memory = std::make_shared<Memory>();
  Sends sends;
  Receives receives;
  Completions sent;
  Completions received;
  std::vector<ibv_event_type> events;
  std::optional<Nic> own_nic;
  Nic& nic;
  std::uint32_t pd = 0, key = 0, send_cq = 0, receive_cq = 0, srq = 0, qp = 0;
  std::uint32_t peer_key = 0;
  SendRequest::Datagram peer_datagram;
  std::uint64_t next_id = 0;

 private:
  void make_queues(const Options& options);
};

// "RC WRITE First 7", with " NAK 0x60" and the like after a refusal.
std::string summary_of(const Packet& packet);

//   a --- lossy cable --- b
struct Pair {
  explicit Pair(const Options& chosen = {});

  // Runs for longer than seven retries take.
  void settle() { scheduler.run_for(2s); }
  // Loses the next `times` packets whose summary this is.
  void drop(const std::string& summary, int times = 1);

  Options options;
  Scheduler scheduler;
  Node a;
  Node b;
  LossyCable cable;
  // Summaries of all that each sent, lost or not. Only as long as `recording` is set.
  std::vector<std::string> from_a;
  std::vector<std::string> from_b;
  bool recording = true;

 private:
  std::map<std::string, int> to_drop_;
  Subscription tap_;
  Subscription other_tap_;
};

// The errno with which `command` is refused, or 0.
int refusal_of(const std::function<void()>& command);

}  // namespace cnuas::rdma::test
