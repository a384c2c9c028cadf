// The commands for queue pairs, address handles and multicast.
#include "rdma/host/qp_attributes.h"
#include "rdma/host/queue_sizes.h"
#include "rdma/host/uverbs_file.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::rdma::host {
namespace {

// The original form, as the extended one, which has the same fields after the response's address.
ib_uverbs_ex_create_qp qp_request_of(const UverbsCommand& command) {
  if (command.extended()) return command.fields<ib_uverbs_ex_create_qp>();
  const auto plain = command.fields<ib_uverbs_create_qp>();
  constexpr std::size_t kSharedSize = offsetof(ib_uverbs_ex_create_qp, comp_mask);
  static_assert(offsetof(ib_uverbs_create_qp, user_handle) + kSharedSize == sizeof plain);
  ib_uverbs_ex_create_qp request{};
  std::memcpy(&request, bytes_of(plain).last(kSharedSize).data(), kSharedSize);
  return request;
}

ibv_qp_cap capacity_for(const ib_uverbs_ex_create_qp& request, const NicLimits& limits) {
  ibv_qp_cap capacity{
      .max_send_wr = work_queue_depth(limits.max_qp_wr, request.max_send_wr, "max_send_wr"),
      .max_send_sge = std::max(1U, at_most(limits.max_sge, request.max_send_sge, "max_send_sge")),
      .max_inline_data = at_most(limits.max_inline_data, request.max_inline_data, "max_inline_data")};
  // Inline data may use the room that the list of buffers has anyway.
  const auto list_size = static_cast<std::uint32_t>(capacity.max_send_sge * sizeof(ibv_sge));
  capacity.max_inline_data = std::clamp(list_size, capacity.max_inline_data, limits.max_inline_data);
  if (request.is_srq == 0) {
    capacity.max_recv_wr = work_queue_depth(limits.max_qp_wr, request.max_recv_wr, "max_recv_wr");
    capacity.max_recv_sge = std::max(1U, at_most(limits.max_sge, request.max_recv_sge, "max_recv_sge"));
  }
  return capacity;
}

}  // namespace

void UverbsFile::create_address_handle(Command command) {
  const auto request = command.fields<ib_uverbs_create_ah>();
  command.require_room(sizeof(ib_uverbs_create_ah_resp), sizeof(rxe_create_ah_resp));
  const ibv_ah_attr address = decode(request.attr);
  const std::uint32_t pd = pds_.at(request.pd_handle).number;
  const std::uint32_t number = nic_.create_address_handle(pd, address, peer_mac_for(address));
  // The provider's part is aligned to four bytes, so it follows this four-byte response directly.
  command.respond(bytes_of(ib_uverbs_create_ah_resp{address_handles_.add({number})}),
                  bytes_of(rxe_create_ah_resp{.ah_num = number}));
}

void UverbsFile::destroy_address_handle(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_destroy_ah>().ah_handle;
  nic_.destroy_address_handle(address_handles_.at(handle).number);
  address_handles_.erase(handle);
}

void UverbsFile::create_qp(Command command) {
  const ib_uverbs_ex_create_qp request = qp_request_of(command);
  command.require_room(sizeof(ib_uverbs_create_qp_resp), sizeof(rxe_create_qp_resp));
  if (request.comp_mask != 0 || request.create_flags != 0) {
    throw VerbError(EOPNOTSUPP, "queue pair flags {:#x} are not supported", request.create_flags);
  }
  if (request.qp_type != IBV_QPT_RC && request.qp_type != IBV_QPT_UC && request.qp_type != IBV_QPT_UD) {
    throw VerbError(EOPNOTSUPP, "queue pair type {} is not supported; there are RC, UC and UD",
                    request.qp_type);
  }
  const ibv_qp_cap capacity = capacity_for(request, limits_);

  auto [send_block, send_ring] = allocate_ring(
      RingShape::for_sends(capacity.max_send_wr, capacity.max_send_sge, capacity.max_inline_data));
  auto qp =
      std::make_unique<Qp>(Qp{.cookie = request.user_handle,
                              .capacity = capacity,
                              .signal_all = request.sq_sig_all != 0,
                              .sends = {std::move(send_block), SendRing(send_ring, capacity.max_send_sge,
                                                                        capacity.max_inline_data)}});
  rxe_create_qp_resp mappings{.sq_mi = mapping_of(qp->sends.block)};
  if (request.is_srq == 0) {
    auto [block, ring] = allocate_ring(RingShape::for_receives(capacity.max_recv_wr, capacity.max_recv_sge));
    mappings.rq_mi = mapping_of(block);
    qp->receives = {std::move(block), ReceiveRing(ring, capacity.max_recv_sge)};
  }
  const std::uint32_t number = qp->number =
      nic_.create_qp({.type = static_cast<ibv_qp_type>(request.qp_type),
                      .pd = pds_.at(request.pd_handle).number,
                      .send_cq = cqs_.at(request.send_cq_handle).number,
                      .receive_cq = cqs_.at(request.recv_cq_handle).number,
                      .signal_all = qp->signal_all,
                      .send_queue = &qp->sends.ring,
                      .receive_queue = qp->receives ? &qp->receives->ring : nullptr,
                      .srq = qp->receives ? 0 : srqs_.at(request.srq_handle).number,
                      .on_event = event_handler_for(qp->cookie),
                      .owner = command.call().caller(),
                      .send_depth = capacity.max_send_wr});

  const ib_uverbs_ex_create_qp_resp response{
      .base = {qps_.adopt(std::move(qp)), number, capacity.max_send_wr, capacity.max_recv_wr,
               capacity.max_send_sge, capacity.max_recv_sge, capacity.max_inline_data},
      .response_length = command.room_for(sizeof response)};
  command.respond(command.extended() ? bytes_of(response) : bytes_of(response.base), bytes_of(mappings));
}

void UverbsFile::modify_qp(Command command) {
  const auto request = command.fields<ib_uverbs_modify_qp>();
  const std::uint32_t number = qps_.at(request.qp_handle).number;
  const ibv_qp_attr attributes = decode(request);
  const bool has_address = (request.attr_mask & IBV_QP_AV) != 0;
  nic_.modify_qp(number, attributes, request.attr_mask,
                 has_address ? peer_mac_for(attributes.ah_attr) : MacAddress{});
  doorbells_.set_open(request.qp_handle, nic_.query_qp(number).qp_state >= IBV_QPS_RTS);
}

void UverbsFile::post_send(Command command) {
  const auto request = command.fields<ib_uverbs_post_send>();
  if (request.wr_count != 0) throw VerbError(EOPNOTSUPP, "requests go in the send queue, not in the command");
  Qp& qp = qps_.at(request.qp_handle);
  if (const ibv_qp_state state = nic_.query_qp(qp.number).qp_state; state < IBV_QPS_RTS) {
    qp.sends.ring.clear();
    throw VerbError(EINVAL, {Cause::kWrongState,
                             fmt::format("queue pair {:#x} is in {}; move it to RTS before posting a send",
                                         qp.number, name_of(state))});
  }
  nic_.ring_doorbell(qp.number);
}

void UverbsFile::query_qp(Command command) {
  const Qp& qp = qps_.at(command.fields<ib_uverbs_query_qp>().qp_handle);
  command.respond(bytes_of(encode(nic_.query_qp(qp.number), qp.capacity, qp.signal_all)));
}

void UverbsFile::destroy_qp(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_destroy_qp>().qp_handle;
  command.require_room(sizeof(ib_uverbs_destroy_qp_resp));
  const Qp& qp = qps_.at(handle);
  nic_.destroy_qp(qp.number);
  command.respond(bytes_of(ib_uverbs_destroy_qp_resp{async_events_->withdraw(qp.cookie)}));
  qps_.erase(handle);
  doorbells_.set_open(handle, false);
}

void UverbsFile::attach_multicast(Command command) {
  const auto request = command.fields<ib_uverbs_attach_mcast>();
  Qp& qp = qps_.at(request.qp_handle);
  nic_.attach_multicast(qp.number, Gid::from_bytes(request.gid), Lid{request.mlid});
  qp.groups.insert(Gid::from_bytes(request.gid));
}

void UverbsFile::detach_multicast(Command command) {
  const auto request = command.fields<ib_uverbs_detach_mcast>();
  Qp& qp = qps_.at(request.qp_handle);
  nic_.detach_multicast(qp.number, Gid::from_bytes(request.gid));
  qp.groups.erase(Gid::from_bytes(request.gid));
}

}  // namespace cnuas::rdma::host
