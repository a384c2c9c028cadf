#include "rdma/host/qp_attributes.h"

#include <cstring>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {
namespace {

// The layouts name their fields alike, so one function serves each direction.
template <typename From, typename To>
void copy_route(const From& from, To& to) {
  std::memcpy(&to.dgid, &from.dgid, sizeof to.dgid);
  to.flow_label = from.flow_label;
  to.sgid_index = from.sgid_index;
  to.hop_limit = from.hop_limit;
  to.traffic_class = from.traffic_class;
}

template <typename From, typename To>
void copy_link(const From& from, To& to) {
  to.dlid = from.dlid;
  to.sl = from.sl;
  to.src_path_bits = from.src_path_bits;
  to.static_rate = from.static_rate;
  to.is_global = from.is_global;
  to.port_num = from.port_num;
}

template <typename From, typename To>
void copy_numbers(const From& from, To& to) {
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

template <typename Enum>
Enum named_value(std::uint8_t value, Enum last, bool given, const char* field) {
  if (!given) return {};
  if (value > last) throw VerbError(EINVAL, "{} is {}, which is none of its enum's values", field, value);
  return static_cast<Enum>(value);
}

}  // namespace

ibv_ah_attr decode(const ib_uverbs_ah_attr& address) {
  ibv_ah_attr decoded{};
  copy_route(address.grh, decoded.grh);
  copy_link(address, decoded);
  return decoded;
}

ibv_qp_attr decode(const ib_uverbs_modify_qp& request) {
  const auto given = [&](ibv_qp_attr_mask bit) { return (request.attr_mask & bit) != 0; };
  ibv_qp_attr decoded{
      .qp_state = named_value(request.qp_state, IBV_QPS_ERR, given(IBV_QP_STATE), "qp_state"),
      .cur_qp_state = named_value(request.cur_qp_state, IBV_QPS_ERR, given(IBV_QP_CUR_STATE), "cur_qp_state"),
      .path_mtu = named_value(request.path_mtu, IBV_MTU_4096, given(IBV_QP_PATH_MTU), "path_mtu"),
      .en_sqd_async_notify = request.en_sqd_async_notify};
  copy_numbers(request, decoded);
  copy_route(request.dest, decoded.ah_attr.grh);
  copy_link(request.dest, decoded.ah_attr);
  return decoded;
}

ib_uverbs_query_qp_resp encode(const ibv_qp_attr& attributes, const ibv_qp_cap& capacity, bool signal_all) {
  ib_uverbs_query_qp_resp encoded{.max_send_wr = capacity.max_send_wr,
                                  .max_recv_wr = capacity.max_recv_wr,
                                  .max_send_sge = capacity.max_send_sge,
                                  .max_recv_sge = capacity.max_recv_sge,
                                  .max_inline_data = capacity.max_inline_data,
                                  .qp_state = static_cast<std::uint8_t>(attributes.qp_state),
                                  .cur_qp_state = static_cast<std::uint8_t>(attributes.cur_qp_state),
                                  .path_mtu = static_cast<std::uint8_t>(attributes.path_mtu),
                                  .sq_draining = attributes.sq_draining,
                                  .sq_sig_all = signal_all};
  copy_numbers(attributes, encoded);
  copy_route(attributes.ah_attr.grh, encoded.dest);
  copy_link(attributes.ah_attr, encoded.dest);
  return encoded;
}

}  // namespace cnuas::rdma::host
