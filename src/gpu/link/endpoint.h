// One-sided operations on peers' memory: writes, reads, atomics and doorbells. It serves theirs too.
#pragma once

#include <deque>
#include <map>

#include "gpu/link/carrier.h"

namespace cnuas::gpu::link {

struct Atomic {
  enum class Kind : std::uint8_t { kFetch, kSwap, kCompareSwap, kAdd, kAnd, kOr, kXor };

  Kind kind = Kind::kFetch;
  std::uint8_t bytes = 8;  // or 4
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
};

// A peer carries out one endpoint's operations in the order in which they were made. Each adds one to
// `unfinished` until its buffer is free again or holds its result; both must last until then.
class Endpoint {
 public:
  // Where those of our bytes are, or null if peers may not have them.
  using Locator = std::function<std::uint8_t*(std::uint64_t address, std::uint64_t bytes)>;

  Endpoint(Carrier& carrier, Locator locate) : carrier_(carrier), locate_(std::move(locate)) {}

  void write(GpuId peer, std::uint64_t address, Bytes data, std::size_t& unfinished);
  // An empty one shows that all that went before it has been done.
  void read(GpuId peer, std::uint64_t address, MutableBytes data, std::size_t& unfinished);
  // `previous` is empty, or as long as the operand.
  void apply(GpuId peer, std::uint64_t address, const Atomic& atomic, MutableBytes previous,
             std::size_t& unfinished);
  // A peer has any number of doorbells, and each keeps the values that it was rung with, in order.
  void ring(GpuId peer, std::uint64_t bell, std::uint64_t value, std::size_t& unfinished);
  std::optional<std::uint64_t> take_ring(GpuId peer, std::uint64_t bell);

  // Both give false if nothing moved. The second throws Failure if a peer has refused something.
  bool send_some();
  bool receive_some();
  bool has_unsent() const { return unsent_ != 0; }

 private:
  struct Outgoing {
    FrameType type = FrameType::kData;
    Purpose purpose = Purpose::kWrite;
    std::uint64_t address = 0;
    Fields more;
    Bytes data;
    std::size_t* unfinished = nullptr;
  };
  struct Awaited {
    MutableBytes rest;
    std::size_t* unfinished = nullptr;
  };
  struct Peer {
    std::deque<Outgoing> outgoing;
    std::deque<Awaited> awaited;
    std::multimap<std::uint64_t, std::uint64_t> rings;
  };

  void queue(GpuId peer, const Outgoing& outgoing);
  void request(GpuId peer, const Outgoing& outgoing, MutableBytes answer, std::size_t& unfinished);
  bool send_piece(GpuId peer, std::deque<Outgoing>& queued);
  void receive(const Frame& frame);
  bool serve_atomic(GpuId peer, Purpose purpose, std::uint64_t address, FieldReader& fields);
  void take_reply(GpuId peer, Bytes data);

  Carrier& carrier_;
  Locator locate_;
  std::map<GpuId, Peer> peers_;
  std::size_t unsent_ = 0;
};

// Gives the value that was there. The place is aligned.
std::uint64_t apply_atomically(std::uint8_t* place, const Atomic& atomic);

}  // namespace cnuas::gpu::link
