#include "rdma/function/descriptions.h"

#include <algorithm>

#include "rdma/function/driver_memory.h"
#include "rdma/nic/qp_layouts.h"

namespace cnuas::rdma::function {

cnuas_device_info describe_device(const Nic& nic) {
  const NicConfig& config = nic.config();
  const NicLimits& limits = config.limits;
  cnuas_device_info info{.guid = nic.port().guid(),
                         .infiniband = config.link_layer == LinkLayer::kInfiniBand,
                         .max_mtu = static_cast<std::uint8_t>(config.mtu),
                         .oui = kVendorId,
                         .part_id = kNicDeviceId,
                         .max_qp = limits.max_qp,
                         .max_qp_wr = limits.max_qp_wr,
                         .max_sge = limits.max_sge,
                         .max_inline_data = limits.max_inline_data,
                         .max_cq = limits.max_cq,
                         .max_cqe = limits.max_cqe,
                         .max_mr = limits.max_mr,
                         .max_pd = limits.max_pd,
                         .max_ah = limits.max_ah,
                         .max_srq = limits.max_srq,
                         .max_srq_wr = limits.max_srq_wr,
                         .max_rd_atomic = limits.max_rd_atomic,
                         .max_groups = kMaxGroups,
                         .max_qps_per_group = kMaxQpsPerGroup,
                         .max_message = kMaxMessageLength,
                         .ack_delay = kShortestAckTimeout,
                         .counters = NicCounters::kCount};
  std::ranges::copy(config.mac.bytes, info.mac);
  config.description.copy(info.description, sizeof info.description - 1);
  return info;
}

cnuas_port_info describe_port(const NicPort& port) {
  const PortSettings& settings = port.settings();
  cnuas_port_info info{
      .gid_prefix = settings.gid_prefix,
      .capabilities = settings.capability_mask,
      .bad_pkeys = static_cast<std::uint32_t>(port.counters()[NicCounter::kDropBadPKey]),
      .bad_qkeys = static_cast<std::uint32_t>(port.counters()[NicCounter::kDropBadQKey]),
      .lid = raw(settings.lid),
      .sm_lid = raw(settings.sm_lid),
      .state = static_cast<std::uint8_t>(settings.state),
      .active_mtu = static_cast<std::uint8_t>(settings.active_mtu),
      .lmc = settings.lmc,
      .sm_sl = settings.sm_sl,
      .subnet_timeout = settings.subnet_timeout,
      .link_up = port.cable().link_up(),
      .pkey_count = static_cast<std::uint16_t>(std::min<std::size_t>(settings.pkeys.size(), CNUAS_PKEYS))};
  std::copy_n(settings.pkeys.begin(), info.pkey_count, info.pkeys);
  return info;
}

cnuas_counter describe_counter(const NicPort& port, std::uint32_t index) {
  require(index < NicCounters::kCount, "there is no such counter");
  const auto which = static_cast<NicCounter>(index);
  cnuas_counter counter{.value = port.counters()[which]};
  name_of_counter(which).copy(counter.name, sizeof counter.name - 1);
  return counter;
}

cnuas_qp_attr describe_qp(const ibv_qp_attr& attributes) {
  const ibv_ah_attr& address = attributes.ah_attr;
  cnuas_qp_attr described{.path = {.flow_label = address.grh.flow_label,
                                   .dlid = address.dlid,
                                   .is_global = address.is_global,
                                   .sgid_index = address.grh.sgid_index,
                                   .hop_limit = address.grh.hop_limit,
                                   .traffic_class = address.grh.traffic_class,
                                   .sl = address.sl,
                                   .path_bits = address.src_path_bits,
                                   .static_rate = address.static_rate,
                                   .port = address.port_num}};
  std::ranges::copy(address.grh.dgid.raw, described.path.dgid);
  encode_qp_attributes(attributes, described);
  return described;
}

ibv_ah_attr address_of(const cnuas_path& path) {
  ibv_ah_attr address{.grh = {.flow_label = path.flow_label,
                              .sgid_index = path.sgid_index,
                              .hop_limit = path.hop_limit,
                              .traffic_class = path.traffic_class},
                      .dlid = path.dlid,
                      .sl = path.sl,
                      .src_path_bits = path.path_bits,
                      .static_rate = path.static_rate,
                      .is_global = path.is_global,
                      .port_num = path.port};
  std::ranges::copy(path.dgid, address.grh.dgid.raw);
  return address;
}

MacAddress peer_mac_of(const cnuas_path& path) { return {std::to_array(path.dmac)}; }

ibv_qp_attr attributes_of(const cnuas_qp_attr& attributes) {
  ibv_qp_attr result = decode_qp_attributes(attributes, attributes.mask);
  result.ah_attr = address_of(attributes.path);
  return result;
}

}  // namespace cnuas::rdma::function
