#include "rdma/function/descriptions.h"

#include <algorithm>

#include "rdma/function/driver_memory.h"

namespace cnuas::rdma::function {
namespace {

// The fields that have the same name and type on both sides.
template <typename From, typename To>
void copy_plain_attributes(const From& from, To& to) {
  to.qkey = from.qkey;
  to.rq_psn = from.rq_psn;
  to.sq_psn = from.sq_psn;
  to.dest_qp_num = from.dest_qp_num;
  to.qp_access_flags = from.qp_access_flags;
  to.pkey_index = from.pkey_index;
  to.en_sqd_async_notify = from.en_sqd_async_notify;
  to.sq_draining = from.sq_draining;
  to.max_rd_atomic = from.max_rd_atomic;
  to.max_dest_rd_atomic = from.max_dest_rd_atomic;
  to.min_rnr_timer = from.min_rnr_timer;
  to.port_num = from.port_num;
  to.timeout = from.timeout;
  to.retry_cnt = from.retry_cnt;
  to.rnr_retry = from.rnr_retry;
}

template <typename Enum>
Enum checked_enum(std::uint8_t value, Enum last) {
  require(value <= last, "a queue pair's state or MTU is out of range");
  return static_cast<Enum>(value);
}

}  // namespace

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
                         .counters = kNicCounterCount};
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
  require(index < kNicCounterCount, "there is no such counter");
  const auto which = static_cast<NicCounter>(index);
  cnuas_counter counter{.value = port.counters()[which]};
  name_of(which).copy(counter.name, sizeof counter.name - 1);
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
                                   .port = address.port_num},
                          .qp_state = static_cast<std::uint8_t>(attributes.qp_state),
                          .cur_qp_state = static_cast<std::uint8_t>(attributes.cur_qp_state),
                          .path_mtu = static_cast<std::uint8_t>(attributes.path_mtu),
                          .path_mig_state = static_cast<std::uint8_t>(attributes.path_mig_state)};
  std::ranges::copy(address.grh.dgid.raw, described.path.dgid);
  copy_plain_attributes(attributes, described);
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
  // A field that the mask leaves out may hold anything.
  const auto given = [&](ibv_qp_attr_mask bit, std::uint8_t value) {
    return (attributes.mask & bit) != 0 ? value : std::uint8_t{0};
  };
  ibv_qp_attr result{
      .qp_state = checked_enum(given(IBV_QP_STATE, attributes.qp_state), IBV_QPS_ERR),
      .cur_qp_state = checked_enum(given(IBV_QP_CUR_STATE, attributes.cur_qp_state), IBV_QPS_ERR),
      .path_mtu = checked_enum(given(IBV_QP_PATH_MTU, attributes.path_mtu), IBV_MTU_4096),
      .path_mig_state = checked_enum(given(IBV_QP_PATH_MIG_STATE, attributes.path_mig_state), IBV_MIG_ARMED),
      .ah_attr = address_of(attributes.path)};
  copy_plain_attributes(attributes, result);
  return result;
}

}  // namespace cnuas::rdma::function
