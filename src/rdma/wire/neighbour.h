// ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), which ask the same question in two families.
#pragma once

#include <optional>

#include "rdma/fabric/frame.h"
#include "rdma/wire/address.h"

namespace cnuas::rdma {

// An ARP message if the addresses are IPv4, else a neighbour solicitation or advertisement.
struct NeighbourMessage {
  enum class Kind { kQuestion, kAnswer };

  Kind kind = Kind::kQuestion;
  MacAddress sender_mac;
  Gid sender;             // in an answer, the address that was asked for
  MacAddress target_mac;  // answers only; questions are broadcast, or go to the solicited-node group
  Gid target;             // in a question, the address asked for; in an answer, who asked
};

// Nothing if the Ethernet frame is something else, or is malformed. Safe on any bytes.
std::optional<NeighbourMessage> parse_neighbour_message(Bytes frame);
Frame emit(const NeighbourMessage& message);

}  // namespace cnuas::rdma
