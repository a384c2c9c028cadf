#include "rdma/subnet/managed_node.h"

#include "rdma/subnet/directed_route.h"

namespace cnuas::rdma::subnet {

ManagedNode::ManagedNode(Scheduler& scheduler, std::unique_ptr<Hardware> hardware)
    : hardware_(std::move(hardware)),
      info_(hardware_->node_info()),
      subnet_agent_(scheduler, *hardware_),
      performance_agent_(*hardware_),
      mads_(scheduler, [this](const MadAddress& to, const Mad& mad) { return transmit(to, mad); }),
      own_timer_(scheduler, [this] { consume_own(); }) {
  hardware_->on_mad = [this](PortNumber entry, const MadAddress& from, const Mad& mad) {
    if (!route(entry, from, mad)) hardware_->count_dropped_mad(entry);
  };
}

// `entry` is absent for a MAD that starts here. False if it has to be dropped.
bool ManagedNode::route(std::optional<PortNumber> entry, const MadAddress& peer, const Mad& mad) {
  using Kind = DirectedStep::Kind;
  auto smp = read_as<Smp>(mad);
  DirectedStep step{entry ? Kind::kArrived : Kind::kAsAddressed};
  if (smp.header.management_class == MadClass::kSubnetDirected) step = advance(smp, info_, entry);
  const auto moved = read_as<Mad>(bytes_of(smp));
  switch (step.kind) {
    case Kind::kDiscard: return false;
    case Kind::kByPort: hardware_->send_by_port(step.port, moved); break;
    case Kind::kByLid: hardware_->send_by_lid({.lid = step.lid}, moved); break;
    case Kind::kAsAddressed: hardware_->send_by_lid(peer, moved); break;
    case Kind::kArrived:
      if (entry) return consume(*entry, peer, moved);
      own_.push_back(moved);
      own_timer_.arm_at_once();
  }
  return true;
}

bool ManagedNode::answer_locally(MutableBytes request) {
  auto mad = read_as<Mad>(request);
  auto smp = read_as<Smp>(request);
  if (is_subnet_management(smp.header.management_class)) {
    if (!subnet_agent_.answer(smp, 1)) return false;
    write_over(request, smp);
  } else {
    performance_agent_.answer(mad);
    write_over(request, mad);
  }
  return true;
}

void ManagedNode::consume_own() {
  const PortNumber port = info_.type == NodeType::kSwitch ? 0 : 1;
  for (const Mad& mad : std::exchange(own_, {})) {
    if (!consume(port, {}, mad)) hardware_->count_dropped_mad(port);
  }
}

bool ManagedNode::consume(PortNumber entry, const MadAddress& from, Mad mad) {
  auto smp = read_as<Smp>(mad);
  MadHeader& header = smp.header;
  const bool for_qp0 = is_subnet_management(header.management_class);
  if (for_qp0 && header.method == Method::kTrapRepress) return subnet_agent_.repress(header);

  const bool wants_response = !is_response(header.method) && header.method != Method::kTrap;
  if (wants_response && for_qp0 && header.attribute != SmInfo::kId) {
    return subnet_agent_.answer(smp, entry) && transmit(from, read_as<Mad>(bytes_of(smp)));
  }
  if (wants_response && header.management_class == MadClass::kPerformance) {
    performance_agent_.answer(mad);
    return transmit(from, mad);
  }
  if (mads_.receive(from, mad)) return true;

  if (header.method != Method::kGet && header.method != Method::kSet) {
    // The connection manager and the administrator's client listen on the adapter for themselves.
    return info_.type == NodeType::kAdapter &&
           (header.management_class == MadClass::kConnection ||
            (header.management_class == MadClass::kAdministration && is_response(header.method)));
  }
  header.turn_into_response(header.base_version == 1 ? MadStatus::kUnsupportedAttribute
                                                     : MadStatus::kBadVersion);
  return transmit(from, read_as<Mad>(bytes_of(smp)));
}

}  // namespace cnuas::rdma::subnet
