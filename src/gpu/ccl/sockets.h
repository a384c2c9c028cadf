// The TCP connections between ranks. They show that a rank has died, and carry notices; they carry data only
// between ranks that have nothing better.
#pragma once

#include "gpu/link/carrier.h"
#include "os/fd.h"

namespace cnuas::gpu::ccl {

// Peers go by rank. The end of a connection arrives as a KEEPALIVE frame with nothing in it.
class Sockets final : public link::Carrier {
 public:
  Sockets(std::vector<os::Fd> connections, link::GpuId own_rank);

  bool try_send(link::GpuId to, link::FrameType type, Bytes fields, Bytes data) override;
  bool poll(const Receiver& receive) override;
  void prepare(link::Sleep& sleep) override;

  // Always accepts the frame.
  void send(link::GpuId to, link::FrameType type, Bytes fields, Bytes data);
  // Whether the kernel has taken all that was accepted, and whether the peers' kernels have.
  bool is_flushed() const;
  bool is_delivered() const;

 private:
  struct Peer {
    os::Fd socket;
    std::vector<std::uint8_t> received, unsent;
    std::size_t filled = 0;
  };

  static bool flush(Peer& peer);
  void read_from(link::GpuId rank, const Receiver& receive);

  link::GpuId own_rank_;
  std::vector<Peer> peers_;
  os::Fd readable_;  // an epoll set
};

}  // namespace cnuas::gpu::ccl
