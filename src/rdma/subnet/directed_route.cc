#include "rdma/subnet/directed_route.h"

namespace cnuas::rdma::subnet {
namespace {

using Kind = DirectedStep::Kind;

// Only a switch passes on what it did not start.
DirectedStep leave_by(std::uint8_t port, const NodeInfo& node, bool starts_here) {
  if (port < 1 || port > node.port_count || (node.type != NodeType::kSwitch && !starts_here)) return {};
  return {Kind::kByPort, port};
}

DirectedStep end_of_path(Lid last_leg, const NodeInfo& node) {
  if (last_leg == Lid::kPermissive) return {Kind::kArrived};
  return node.type == NodeType::kSwitch ? DirectedStep{Kind::kByLid, 0, last_leg} : DirectedStep{};
}

// IBA 14.2.2.2, C14-9
DirectedStep advance_outward(Smp& smp, const NodeInfo& node, std::optional<std::uint8_t> entry) {
  std::uint8_t& pointer = smp.header.hop_pointer;
  if (!entry && pointer != 0) return {};
  if (!entry && smp.directed_source != Lid::kPermissive) return {Kind::kAsAddressed};
  if (pointer == smp.header.hop_count + 1) return {Kind::kArrived};
  if (pointer > 0) smp.return_path[pointer] = *entry;
  if (++pointer > smp.header.hop_count) return end_of_path(smp.directed_destination, node);
  return leave_by(smp.initial_path[pointer], node, !entry);
}

// IBA C14-13
DirectedStep advance_homeward(Smp& smp, const NodeInfo& node, std::optional<std::uint8_t> entry) {
  std::uint8_t& pointer = smp.header.hop_pointer;
  if (!entry && pointer != smp.header.hop_count + 1) return {};
  if (!entry && smp.directed_destination != Lid::kPermissive) return {Kind::kAsAddressed};
  if (pointer == 0) return {Kind::kArrived};
  if (--pointer == 0) return end_of_path(smp.directed_source, node);
  return leave_by(smp.return_path[pointer], node, !entry);
}

}  // namespace

DirectedStep advance(Smp& smp, const NodeInfo& node, std::optional<std::uint8_t> entry) {
  const MadHeader& header = smp.header;
  // IBA C14-6 for the count, and C14-9:5 and C14-13:5 for the pointer.
  if (header.hop_count > kMaxDirectedHops || header.hop_pointer > header.hop_count + 1) return {};
  const bool returning = (header.status & MadHeader::kReturning) != 0;
  return returning ? advance_homeward(smp, node, entry) : advance_outward(smp, node, entry);
}

}  // namespace cnuas::rdma::subnet
