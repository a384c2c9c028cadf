#include "rdma/host/qp_attributes.h"

#include <cstring>

#include "rdma/nic/qp_layouts.h"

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

}  // namespace

ibv_ah_attr decode(const ib_uverbs_ah_attr& address) {
  ibv_ah_attr decoded{};
  copy_route(address.grh, decoded.grh);
  copy_link(address, decoded);
  return decoded;
}

ibv_qp_attr decode(const ib_uverbs_modify_qp& request) {
  ibv_qp_attr decoded = decode_qp_attributes(request, request.attr_mask);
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
                                  .sq_sig_all = signal_all};
  encode_qp_attributes(attributes, encoded);
  copy_route(attributes.ah_attr.grh, encoded.dest);
  copy_link(attributes.ah_attr, encoded.dest);
  return encoded;
}

}  // namespace cnuas::rdma::host
