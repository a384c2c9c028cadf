// Frames between racks, through ordinary libibverbs: each is one SEND on a reliable connection.
#pragma once

#include <infiniband/verbs.h>

#include <map>
#include <memory>

#include "gpu/link/carrier.h"

namespace cnuas::gpu::ccl {

// Peers go by rank. Throws JobError.
class Verbs final : public link::Carrier {
 public:
  struct Address {
    ibv_gid gid{};
    std::uint16_t lid = 0;
    std::uint8_t link_layer = IBV_LINK_LAYER_UNSPECIFIED;  // so if there is no adapter
    ibv_mtu mtu{};
  };

  // Null if the blade has no adapter.
  static std::unique_ptr<Verbs> open(link::GpuId own_rank, int preferred_adapter);

  const Address& address() const { return address_; }
  // Gives the number of the new queue pair.
  std::uint32_t add_peer(link::GpuId rank);
  void connect(link::GpuId rank, const Address& peer, std::uint32_t peers_qp);
  // What happens to that connection no longer matters.
  void forget(link::GpuId rank);
  // Sends each quiet peer an empty WRITE, so that a rank which only waits learns of a dead link too.
  void probe();
  bool is_delivered() const;

  bool try_send(link::GpuId to, link::FrameType type, Bytes fields, Bytes data) override;
  bool poll(const Receiver& receive) override;
  void prepare(link::Sleep& sleep) override;

 private:
  template <typename Object>
  using Owned = std::unique_ptr<Object, int (*)(Object*)>;
  struct Peer {
    Owned<ibv_qp> qp;
    std::uint32_t in_flight = 0;
    bool forgotten = false;
  };

  Verbs(ibv_device* device, link::GpuId own_rank);
  void make_queues();
  std::uint8_t* buffer(std::uint64_t index) const { return &buffers_[index * link::kMaxFrameBytes]; }
  void post_receive(std::uint64_t index);
  void post_send(link::GpuId to, std::uint64_t index, std::size_t bytes);
  void complete(const ibv_wc& completion, const Receiver& receive);

  link::GpuId own_rank_;
  Address address_;
  std::uint8_t gid_index_ = 0;
  std::unique_ptr<std::uint8_t[]> buffers_;  // for receiving, and then for sending
  std::vector<std::uint64_t> free_buffers_;
  Owned<ibv_context> context_;
  Owned<ibv_pd> pd_{nullptr, ibv_dealloc_pd};
  Owned<ibv_mr> mr_{nullptr, ibv_dereg_mr};
  Owned<ibv_comp_channel> channel_{nullptr, ibv_destroy_comp_channel};
  Owned<ibv_cq> cq_{nullptr, ibv_destroy_cq};
  Owned<ibv_srq> srq_{nullptr, ibv_destroy_srq};
  std::map<link::GpuId, Peer> peers_;
  bool armed_ = false;
};

}  // namespace cnuas::gpu::ccl
