// The program's side of rings in the rxe layout.
#pragma once

#include "rdma/nic/rxe_rings.h"
#include "target.h"

namespace cnuas::fuzz {

// What sound requests name.
struct Names {
  std::uint64_t address = 0;  // of at least 1 KiB, here and at the peer
  std::uint32_t key = 0, peer_key = 0, window = 0;
  std::uint32_t address_handle = 0, peer_qp = 0, qkey = 0;
};

// Each entry starts out sound, and is then spoiled. Nothing waits for room.
class RingDriver {
 public:
  RingDriver(MutableBytes memory, rdma::RingShape shape) : memory_(memory), shape_(shape) {}

  void post_send(const Names& names, Input& input);
  void post_receive(const Names& names, Input& input);
  void post(Bytes entry);
  // As for a completion or event queue.
  void consume_all();
  void spoil_header(Input& input);

 private:
  MutableBytes memory_;
  rdma::RingShape shape_;
};

}  // namespace cnuas::fuzz
