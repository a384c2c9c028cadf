// The commands for queue pairs, address handles and multicast.
#include "rdma/host/capabilities.h"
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

void check_type(std::uint32_t type, pid_t caller) {
  if (type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD) return;
  if (type == IBV_QPT_RAW_PACKET && !is_capable(caller, CAP_NET_RAW))
    throw VerbError(EPERM,
                    "a raw packet queue pair needs CAP_NET_RAW, and this adapter has none in any case");
  const bool is_known = type == IBV_QPT_RAW_PACKET || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV ||
                        type == IBV_QPT_DRIVER;
  throw VerbError(is_known ? EOPNOTSUPP : EINVAL,
                  "queue pair type {} is not supported; there are RC, UC and UD", type);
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
  check_type(request.qp_type, command.call().caller());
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
  ibv_qp_attr attributes = decode(request);
  std::uint32_t mask = request.attr_mask;
  // Such keys are kept for the operating system's own services.
  constexpr std::uint32_t kControlledQKey = 1U << 31;
  if ((mask & IBV_QP_QKEY) != 0 && (attributes.qkey & kControlledQKey) != 0 &&
      !is_capable(command.call().caller(), CAP_NET_RAW))
    throw VerbError(EPERM, "the Q_Key {:#x} has bit 31 set, which needs CAP_NET_RAW", attributes.qkey);
  const bool has_address = (mask & IBV_QP_AV) != 0;
  // Linux takes a new address for a new port as well, which only an RC queue pair may have.
  if (has_address && (mask & IBV_QP_PORT) == 0 && attributes.qp_state != IBV_QPS_RTR) {
    mask |= IBV_QP_PORT;
    attributes.port_num = attributes.ah_attr.port_num;
  }
  nic_.modify_qp(number, attributes, mask, has_address ? peer_mac_for(attributes.ah_attr) : MacAddress{});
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
  qp.groups[Gid::from_bytes(request.gid)].insert(Lid{request.mlid});
}

void UverbsFile::detach_multicast(Command command) {
  const auto request = command.fields<ib_uverbs_detach_mcast>();
  Qp& qp = qps_.at(request.qp_handle);
  const Gid gid = Gid::from_bytes(request.gid);
  const auto group = qp.groups.find(gid);
  if (group == qp.groups.end() || group->second.erase(Lid{request.mlid}) == 0)
    throw VerbError(EINVAL, "the queue pair is not attached to {} with the LID {:#x}", gid.text(),
                    request.mlid);
  if (!group->second.empty()) return;
  nic_.detach_multicast(qp.number, gid);
  qp.groups.erase(group);
}

}  // namespace cnuas::rdma::host
