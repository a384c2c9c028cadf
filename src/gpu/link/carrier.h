// Whatever takes frames to peers: a lane of CnuasLink, RDMA, or all of a job's paths together.
#pragma once

#include <poll.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "base/clock.h"
#include "gpu/link/frame.h"

namespace cnuas::gpu::link {

// The first byte of the DATA and DOORBELL payloads that our endpoints send one another.
enum class Purpose : std::uint8_t { kWrite = 1, kRead, kReply, kRefusal, kRing, kMessage, kCredit };

// What to wait for when nothing can move.
struct Sleep {
  void no_longer_than(Duration limit) { longest = std::min(longest, limit); }
  void take() {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
    const timespec limit{seconds.count(), (longest - seconds).count()};
    ppoll(descriptors.data(), descriptors.size(), &limit, nullptr);
  }

  Duration longest;
  std::vector<pollfd> descriptors;
};

// Frames to one peer arrive in order. No call blocks, and one thread at a time may make them.
class Carrier {
 public:
  // The frame lasts only for the call, which must not use the carrier.
  using Receiver = std::function<void(const Frame&)>;

  virtual ~Carrier() = default;

  // The payload is the fields and then the data. False if there is no room now.
  virtual bool try_send(GpuId to, FrameType type, Bytes fields, Bytes data) = 0;
  // Hands over some of what has arrived. False if nothing has changed.
  virtual bool poll(const Receiver& receive) = 0;
  // Sees to it that the sleep ends when a frame arrives, or when a refused send is worth trying again.
  virtual void prepare(Sleep& sleep) = 0;
};

}  // namespace cnuas::gpu::link
