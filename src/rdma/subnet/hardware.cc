#include "rdma/subnet/hardware.h"

#include "rdma/nic/nic.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma::subnet {
namespace {

constexpr std::uint16_t kSwitchDeviceId = 0x0002;
constexpr Opcode kDatagram = Opcode::of(Transport::kUd, Operation::kSendOnly);

std::uint32_t qp_for(Bytes mad) {
  return is_subnet_management(read_as<MadHeader>(mad).management_class) ? 0 : 1;
}

NodeInfo identity(NodeType type, std::uint64_t guid, std::size_t port_count, std::uint16_t device_id) {
  return {.type = type,
          .port_count = static_cast<std::uint8_t>(port_count),
          .system_guid = guid,
          .node_guid = guid,
          .port_guid = guid,
          .partition_capacity = kPKeysPerPort,
          .device_id = device_id,
          .vendor_id = kVendorId};
}

MadAddress sender_of(const Route& route, std::uint32_t qp, std::size_t pkey_index, unsigned lmc) {
  MadAddress sender{.lid = route.lrh.source,
                    .qp = qp,
                    .service_level = route.lrh.service_level,
                    .path_bits = static_cast<std::uint8_t>(raw(route.lrh.destination) & ((1 << lmc) - 1)),
                    .pkey_index = static_cast<std::uint16_t>(pkey_index),
                    .grh = route.grh};
  if (sender.grh) sender.grh->destination = route.grh->source;
  return sender;
}

Route route_to(const MadAddress& to, const Mad& mad, Lid own_lid, const Gid& own_gid) {
  Route route{.link_layer = LinkLayer::kInfiniBand,
              .lrh = {.service_level = static_cast<std::uint8_t>(to.service_level & 0xF),
                      .destination = to.lid,
                      .source = to.lid == Lid::kPermissive ? to.lid : own_lid}};
  if (to.grh && qp_for(mad) == 1) {
    route.grh = to.grh;
    route.grh->source = own_gid;
  }
  return route;
}

class AdapterHardware : public Hardware {
 public:
  explicit AdapterHardware(Nic& adapter)
      : adapter_(adapter),
        port_(adapter.port()),
        mads_(port_.management_observers().add([this](const ManagementPacket& packet) { receive(packet); })),
        link_(port_.cable().link_observers().add([this](bool up) { link_downed_ += up ? 0 : 1; })) {}

  NodeInfo node_info() const override { return identity(NodeType::kAdapter, port_.guid(), 1, kNicDeviceId); }
  const std::string& description() const override { return adapter_.config().description; }
  Port* cable(PortNumber) override { return &port_.cable(); }

  PortTotals totals(PortNumber) const override {
    using enum NicCounter;
    const NicCounters& count = port_.counters();
    return {.sent_bytes = count[kTxBytes],
            .sent_packets = count[kTxFrames],
            .received_bytes = count[kRxBytes],
            .received_packets = count[kRxFrames],
            .link_downed = link_downed_,
            .receive_errors = count[kDropMalformed] + count[kDropBadIcrc] + count[kDropBadVcrc],
            .send_discards = count[kDropLinkDown] + count[kDropPortNotActive],
            .receive_pkey_errors = count[kDropBadPKey],
            .qkey_errors = count[kDropBadQKey],
            .management_dropped = count[kDropBadManagement]};
  }

  void load(PortNumber, PortInfo& info) const override {
    info.set_state(static_cast<std::uint8_t>(port_.settings().state));
    info.init_reply_and_mtu_capacity = {0, adapter_.config().mtu};
    info.neighbour_mtu_and_sm_sl = {port_.settings().active_mtu, port_.settings().sm_sl};
  }

  void store(PortNumber, const PortInfo& info) override {
    PortSettings settings = port_.settings();
    settings.state = static_cast<ibv_port_state>(info.state());
    settings.lid = info.lid;
    settings.lmc = info.lmc();
    settings.sm_lid = info.sm_lid;
    settings.sm_sl = info.neighbour_mtu_and_sm_sl.low();
    settings.subnet_timeout = info.reregister_and_timeout & PortInfo::kTimeoutMask;
    settings.gid_prefix = info.gid_prefix;
    settings.capability_mask = info.capabilities;
    settings.active_mtu = static_cast<ibv_mtu>(info.neighbour_mtu_and_sm_sl.high());
    port_.configure(std::move(settings));
    if ((info.reregister_and_timeout & PortInfo::kClientReregister) != 0)
      port_.raise(IBV_EVENT_CLIENT_REREGISTER);
  }

  std::vector<std::uint16_t> pkeys(PortNumber) const override { return port_.settings().pkeys; }

  void set_pkeys(PortNumber, std::vector<std::uint16_t> pkeys) override {
    PortSettings settings = port_.settings();
    settings.pkeys = std::move(pkeys);
    port_.configure(std::move(settings));
  }

  LaneMap lanes(PortNumber, PortNumber) const override { return port_.settings().sl_to_vl; }

  void set_lanes(PortNumber, PortNumber, const LaneMap& lanes) override {
    PortSettings settings = port_.settings();
    settings.sl_to_vl = lanes;
    port_.configure(std::move(settings));
  }

  ForwardingTables* tables() override { return nullptr; }

  void send_by_lid(const MadAddress& to, const Mad& mad) override {
    const PortSettings& settings = port_.settings();
    const auto own_lid = static_cast<Lid>(raw(settings.lid) | (to.path_bits & ((1 << settings.lmc) - 1)));
    ManagementPacket packet{
        route_to(to, mad, own_lid, port_.gids().front()), qp_for(mad), to.qp, to.qkey, to.pkey_index, mad};
    packet.route.lrh.virtual_lane = settings.sl_to_vl[packet.route.lrh.service_level];
    port_.send_management(packet);
  }

  void send_by_port(PortNumber, const Mad& mad) override { send_by_lid({}, mad); }
  void count_dropped_mad(PortNumber) override { port_.counters().add(NicCounter::kDropBadManagement); }

 private:
  void receive(const ManagementPacket& packet) {
    if (packet.local_qp != qp_for(packet.mad)) return count_dropped_mad(1);
    on_mad(1, sender_of(packet.route, packet.remote_qp, packet.pkey_index, port_.settings().lmc), packet.mad);
  }

  Nic& adapter_;
  NicPort& port_;
  std::uint64_t link_downed_ = 0;
  Subscription mads_;
  Subscription link_;
};

class SwitchHardware : public Hardware {
 public:
  SwitchHardware(Scheduler& scheduler, Switch& device)
      : switch_(device),
        relay_(device.infiniband()),
        outlet_(scheduler,
                [this](std::vector<Frame>& frames) {
                  for (Frame& frame : frames) relay_.send_routed(std::move(frame));
                }),
        frames_(
            relay_.agent_observers().add([this](PortNumber entry, Bytes frame) { receive(entry, frame); })),
        links_(relay_.link_observers().add([this](PortNumber) { on_link_change(); })) {}

  NodeInfo node_info() const override {
    return identity(NodeType::kSwitch, switch_.config().guid, switch_.port_count(), kSwitchDeviceId);
  }
  const std::string& description() const override { return switch_.name(); }
  Port* cable(PortNumber port) override { return port == 0 ? nullptr : &switch_.port(port - 1); }

  PortTotals totals(PortNumber port) const override {
    if (port == 0) return own_totals_;
    using enum SwitchCounter;
    const SwitchCounters& count = switch_.counters(port - 1);
    return {
        .sent_bytes = count[kTxBytes],
        .sent_packets = count[kTxFrames],
        .received_bytes = count[kRxBytes],
        .received_packets = count[kRxFrames],
        .link_downed = count[kLinkDowned],
        .receive_errors = count[kDropMalformed] + count[kDropOversized] + count[kDropBadVcrc],
        .relay_errors = count[kDropNoRoute] + count[kDropLooping] + count[kDropSamePort] + count[kDropNoLane],
        .send_discards = count[kDropLinkDown] + count[kDropExitNotActive] + count[kDropLifetime],
        .send_pkey_errors = count[kDropBadPKeyOut],
        .receive_pkey_errors = count[kDropBadPKeyIn],
        .management_dropped = count[kDropBadManagement],
        .send_waits = count[kCreditWaits]};
  }

  void load(PortNumber port, PortInfo& info) const override {
    info.set_state(static_cast<std::uint8_t>(relay_.port(port).state));
  }

  void store(PortNumber port, const PortInfo& info) override {
    if (port == 0) {
      lid_ = info.lid;
      gid_ = Gid::from_parts(info.gid_prefix, switch_.config().guid);
      return;
    }
    RelayPort& settings = relay_.port(port);
    settings.state = static_cast<PortState>(info.state());
    settings.enforce_pkeys_inbound = (info.lanes_and_enforcement.low() & PortInfo::kEnforceInbound) != 0;
    settings.enforce_pkeys_outbound = (info.lanes_and_enforcement.low() & PortInfo::kEnforceOutbound) != 0;
  }

  std::vector<std::uint16_t> pkeys(PortNumber port) const override { return relay_.port(port).pkeys; }
  void set_pkeys(PortNumber port, std::vector<std::uint16_t> pkeys) override {
    relay_.port(port).pkeys = std::move(pkeys);
  }

  LaneMap lanes(PortNumber entry, PortNumber exit) const override {
    const auto& tables = relay_.port(exit).lanes_from;
    return tables.contains(entry) ? tables.at(entry) : LaneMap{};
  }
  void set_lanes(PortNumber entry, PortNumber exit, const LaneMap& lanes) override {
    relay_.port(exit).lanes_from[entry] = lanes;
  }

  ForwardingTables* tables() override { return &relay_.tables(); }

  // By way of the scheduler, because the table may route it straight back to us.
  void send_by_lid(const MadAddress& to, const Mad& mad) override { outlet_.loop_back(frame_for(to, mad)); }
  void send_by_port(PortNumber exit, const Mad& mad) override {
    relay_.send_directed(exit, frame_for({}, mad));
  }

  void count_dropped_mad(PortNumber entry) override {
    if (entry == 0) {
      ++own_totals_.management_dropped;
    } else {
      switch_.counters(entry - 1).add(SwitchCounter::kDropBadManagement);
    }
  }

 private:
  Frame frame_for(const MadAddress& to, const Mad& mad) {
    const std::uint32_t qp = qp_for(mad);
    Packet packet{.route = route_to(to, mad, lid_, gid_),
                  .bth = {.opcode = kDatagram, .destination_qp = to.qp, .psn = psn_},
                  .deth = {.qkey = qp == 0 ? 0 : to.qkey, .source_qp = qp},
                  .payload = mad};
    psn_ = psn_ + 1;
    const std::vector<std::uint16_t>& pkeys = relay_.port(0).pkeys;
    if (qp == 0) {
      packet.route.lrh.virtual_lane = kManagementLane;
    } else if (to.pkey_index < pkeys.size()) {
      packet.bth.pkey = pkeys[to.pkey_index];
    }
    Frame frame = emit(packet);
    ++own_totals_.sent_packets;
    own_totals_.sent_bytes += frame.size();
    return frame;
  }

  void receive(PortNumber entry, Bytes frame) {
    ++own_totals_.received_packets;
    own_totals_.received_bytes += frame.size();
    Packet packet;
    if (parse(frame, LinkLayer::kInfiniBand, packet) != ParseResult::kOk || packet.bth.opcode != kDatagram ||
        packet.payload.size() != kMadSize || packet.bth.destination_qp != qp_for(packet.payload)) {
      return count_dropped_mad(entry);
    }
    const bool for_qp0 = packet.bth.destination_qp == 0;
    const std::vector<std::uint16_t>& pkeys = relay_.port(0).pkeys;
    const auto pkey =
        std::ranges::find_if(pkeys, [&](std::uint16_t own) { return pkeys_match(own, packet.bth.pkey); });
    if (for_qp0 != (packet.route.lrh.virtual_lane == kManagementLane) ||
        (!for_qp0 && (pkey == pkeys.end() || packet.deth.qkey != kGeneralServicesQKey))) {
      return count_dropped_mad(entry);
    }
    on_mad(entry, sender_of(packet.route, packet.deth.source_qp, for_qp0 ? 0 : pkey - pkeys.begin(), 0),
           read_as<Mad>(packet.payload));
  }

  Switch& switch_;
  InfiniBandRelay& relay_;
  Lid lid_ = Lid::kNone;
  Gid gid_;
  Psn psn_;
  PortTotals own_totals_;
  Port outlet_;
  Subscription frames_;
  Subscription links_;
};

}  // namespace

std::unique_ptr<Hardware> hardware_of(Nic& adapter) { return std::make_unique<AdapterHardware>(adapter); }

std::unique_ptr<Hardware> hardware_of(Scheduler& scheduler, Switch& device) {
  return std::make_unique<SwitchHardware>(scheduler, device);
}

}  // namespace cnuas::rdma::subnet
