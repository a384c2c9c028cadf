// What the connection manager tells its user, in Linux's terms and with Linux's numbers.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace cnuas::rdma::cm {

// What one side offers when it connects or accepts. In an event they are the peer's, with the two read
// depths swapped so that they apply to us.
struct Terms {
  std::uint32_t qp = 0;
  std::uint32_t qkey = 0;  // UD only
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
  bool flow_control = false;
  bool srq = false;
  std::uint32_t vendor_id = 0;
  std::uint32_t vendor_options = 0;
  std::vector<std::uint8_t> private_data;  // it arrives padded to the size of its field
};

enum class EventKind : std::uint32_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kRouteError = 3,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kMulticastJoin = 12,
  kMulticastError = 13,
  kTimewaitExit = 15,
};

struct Event {
  EventKind kind = EventKind::kEstablished;
  int status = 0;  // minus an errno, or the peer's RejectReason or SidrStatus
  Terms terms;
  ibv_ah_attr address{};  // UD only: of the peer or the group
};

// Called from inside the model, perhaps before the command that led to it returns, so it must not call back.
using EventHandler = std::function<void(Event)>;

}  // namespace cnuas::rdma::cm
