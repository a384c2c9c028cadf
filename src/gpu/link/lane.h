// An endpoint's attachment to CnuasLink, with an id of its own.
#pragma once

#include <map>
#include <set>

#include "gpu/link/cable.h"
#include "gpu/link/carrier.h"
#include "gpu/link/inbox.h"

namespace cnuas::gpu::link {

// Throws Failure when the switch goes away, or when its own link or a peer's goes down.
class Lane final : public Carrier {
 public:
  // What a peer needs to know of it.
  struct Address {
    GpuId id = 0;
    Welcome place;
  };

  // Waits for the switch's welcome.
  Lane(Cable cable, bool may_share_memory);
  ~Lane() override;

  const Address& address() const { return address_; }
  // The peer is on the same fabric. Frames to it take the fast path if both have an inbox.
  void add_peer(const Address& peer);

  bool try_send(GpuId to, FrameType type, Bytes fields, Bytes data) override;
  bool poll(const Receiver& receive) override;
  void prepare(Sleep& sleep) override;

 private:
  bool send_switched(GpuId to, FrameType type, Bytes fields, Bytes data);
  bool poll_switch(const Receiver& receive);
  void wake_sleepers();

  Cable cable_;
  Address address_;
  Inbox* inboxes_ = nullptr;
  Inbox* own_ = nullptr;
  std::map<GpuId, Inbox*> fast_peers_;
  std::set<std::uint16_t> ports_in_use_;
  std::set<GpuId> sleepers_;  // those to whom a doorbell is owed
  bool socket_was_full_ = false, inbox_was_full_ = false;
  std::vector<std::uint8_t> buffer_;
};

}  // namespace cnuas::gpu::link
