// Queue pair attributes, between ibv_qp_attr and the layouts of the adapter's two front ends. All of them
// name their fields alike, so one function serves each.
#pragma once

#include <infiniband/verbs.h>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma {

// In either direction.
template <typename From, typename To>
void copy_qp_numbers(const From& from, To& to) {
  to.qkey = from.qkey;
  to.rq_psn = from.rq_psn;
  to.sq_psn = from.sq_psn;
  to.dest_qp_num = from.dest_qp_num;
  to.qp_access_flags = from.qp_access_flags;
  to.pkey_index = from.pkey_index;
  to.max_rd_atomic = from.max_rd_atomic;
  to.max_dest_rd_atomic = from.max_dest_rd_atomic;
  to.min_rnr_timer = from.min_rnr_timer;
  to.port_num = from.port_num;
  to.timeout = from.timeout;
  to.retry_cnt = from.retry_cnt;
  to.rnr_retry = from.rnr_retry;
}

inline std::optional<ibv_qp_state> state_asked_for(std::uint8_t state, std::uint32_t mask) {
  if ((mask & IBV_QP_STATE) == 0 || state > IBV_QPS_ERR) return std::nullopt;
  return static_cast<ibv_qp_state>(state);
}

// All but the addresses. Throws VerbError for a state or MTU that has no name.
template <typename Layout>
ibv_qp_attr decode_qp_attributes(const Layout& from, std::uint32_t mask) {
  // A field that the mask leaves out may hold anything.
  const auto named = [mask]<typename Enum>(ibv_qp_attr_mask bit, const char* field, std::uint8_t value,
                                           Enum last) {
    if ((mask & bit) == 0) return Enum{};
    if (value > last) throw VerbError(EINVAL, "{} is {}, which is none of its enum's values", field, value);
    return static_cast<Enum>(value);
  };
  ibv_qp_attr decoded{
      .qp_state = named(IBV_QP_STATE, "qp_state", from.qp_state, IBV_QPS_ERR),
      .cur_qp_state = named(IBV_QP_CUR_STATE, "cur_qp_state", from.cur_qp_state, IBV_QPS_ERR),
      .path_mtu = named(IBV_QP_PATH_MTU, "path_mtu", from.path_mtu, IBV_MTU_4096),
      .path_mig_state = named(IBV_QP_PATH_MIG_STATE, "path_mig_state", from.path_mig_state, IBV_MIG_ARMED),
      .en_sqd_async_notify = from.en_sqd_async_notify};
  copy_qp_numbers(from, decoded);
  return decoded;
}

// All but the addresses and the capacities.
template <typename Layout>
void encode_qp_attributes(const ibv_qp_attr& from, Layout& to) {
  to.qp_state = static_cast<std::uint8_t>(from.qp_state);
  to.cur_qp_state = static_cast<std::uint8_t>(from.cur_qp_state);
  to.path_mtu = static_cast<std::uint8_t>(from.path_mtu);
  to.sq_draining = from.sq_draining;
  copy_qp_numbers(from, to);
}

}  // namespace cnuas::rdma
