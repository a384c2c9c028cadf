// The commands that open and describe the adapter.
#include "rdma/host/identity.h"
#include "rdma/host/uverbs_file.h"

namespace cnuas::rdma::host {
namespace {

constexpr std::uint8_t kEightVirtualLanes = 4;
// IB_UVERBS_DEVICE_ATOMIC_WRITE, from Linux 6.2's headers.
constexpr std::uint64_t kAtomicWriteCapability = std::uint64_t{1} << 40;

constexpr std::uint32_t kCapabilities =
    IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_UD_AV_PORT_ENFORCE |
    IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW |
    IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS;

ib_uverbs_query_device_resp describe(const Nic& nic) {
  const NicLimits& limits = nic.config().limits;
  return {.fw_ver = kFirmwareVersion,
          .node_guid = htobe64(nic.port().guid()),
          .sys_image_guid = htobe64(nic.port().guid()),
          .max_mr_size = ~std::uint64_t{0},
          .page_size_cap = ~std::uint64_t{0xFFF},
          .vendor_id = kVendorId,
          .vendor_part_id = kNicDeviceId,
          .max_qp = limits.max_qp,
          .max_qp_wr = limits.max_qp_wr,
          .device_cap_flags = kCapabilities,
          .max_sge = limits.max_sge,
          .max_sge_rd = limits.max_sge,
          .max_cq = limits.max_cq,
          .max_cqe = limits.max_cqe,
          .max_mr = limits.max_mr,
          .max_pd = limits.max_pd,
          .max_qp_rd_atom = limits.max_rd_atomic,
          .max_res_rd_atom = limits.max_rd_atomic * limits.max_qp,
          .max_qp_init_rd_atom = limits.max_rd_atomic,
          // A copy into another process is not atomic against that process's own instructions.
          .atomic_cap = IBV_ATOMIC_HCA,
          .max_mw = limits.max_mr,
          .max_mcast_grp = kMaxGroups,
          .max_mcast_qp_attach = kMaxQpsPerGroup,
          .max_total_mcast_qp_attach = kMaxGroups * kMaxQpsPerGroup,
          .max_ah = limits.max_ah,
          .max_srq = limits.max_srq,
          .max_srq_wr = limits.max_srq_wr,
          .max_srq_sge = limits.max_sge,
          .max_pkeys = static_cast<std::uint16_t>(nic.port().settings().pkeys.size()),
          .local_ca_ack_delay = kShortestAckTimeout,
          .phys_port_cnt = 1};
}

}  // namespace

void UverbsFile::get_context(Command command) {
  if (async_events_) throw VerbError(EINVAL, "the file already has a context");
  command.respond(bytes_of(ib_uverbs_get_context_resp{.num_comp_vectors = kCompletionVectors}));
  os::Fd program_end;
  async_events_.emplace(loop_, sizeof(ib_uverbs_async_event_desc), program_end, nullptr);
  command.respond_with_descriptor(std::move(program_end), Store::Kind::kAsyncEventDescriptor);
  // A port's events name it by its number.
  port_events_ = nic_.port().event_observers().add(event_handler_for(1));
}

void UverbsFile::query_device(Command command) {
  if (command.number() == IB_USER_VERBS_CMD_QUERY_DEVICE) return command.respond(bytes_of(describe(nic_)));
  if (command.fields<ib_uverbs_ex_query_device>().comp_mask != 0)
    throw VerbError(EINVAL, "comp_mask must be 0");
  command.respond(bytes_of(ib_uverbs_ex_query_device_resp{
      .base = describe(nic_),
      .response_length = command.room_for(sizeof(ib_uverbs_ex_query_device_resp)),
      .device_cap_flags_ex = kCapabilities | kAtomicWriteCapability}));
}

void UverbsFile::query_port(Command command) {
  const std::uint8_t number = command.fields<ib_uverbs_query_port>().port_num;
  if (number != 1) throw VerbError(EINVAL, "port {} was asked for, but the only port is 1", number);
  const NicPort& port = nic_.port();
  const PortSettings& settings = port.settings();
  const bool ethernet = port.link_layer() == LinkLayer::kEthernet;
  command.respond(bytes_of(ib_uverbs_query_port_resp{
      .port_cap_flags = settings.capability_mask,
      .max_msg_sz = kMaxMessageLength,
      .bad_pkey_cntr = static_cast<std::uint32_t>(port.counters()[NicCounter::kDropBadPKey]),
      .qkey_viol_cntr = static_cast<std::uint32_t>(port.counters()[NicCounter::kDropBadQKey]),
      .gid_tbl_len = kGidTableLength,
      .pkey_tbl_len = static_cast<std::uint16_t>(settings.pkeys.size()),
      .lid = raw(settings.lid),
      .sm_lid = raw(settings.sm_lid),
      .state = static_cast<std::uint8_t>(settings.state),
      .max_mtu = static_cast<std::uint8_t>(nic_.config().mtu),
      .active_mtu = static_cast<std::uint8_t>(settings.active_mtu),
      .lmc = settings.lmc,
      .max_vl_num = ethernet ? std::uint8_t{0} : kEightVirtualLanes,
      .sm_sl = settings.sm_sl,
      .subnet_timeout = settings.subnet_timeout,
      .active_width = kWidth4x,
      .active_speed = kSpeedEdr,
      .phys_state = static_cast<std::uint8_t>(physical_state_of(port)),
      .link_layer = static_cast<std::uint8_t>(ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND),
      .flags = static_cast<std::uint8_t>(ethernet ? IBV_QPF_GRH_REQUIRED : 0)}));
}

}  // namespace cnuas::rdma::host
