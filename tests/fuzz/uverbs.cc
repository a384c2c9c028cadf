// Commands to /dev/infiniband/uverbsN, from a program that also has work under way.
#include <netinet/in.h>
// After netinet/in.h, whose definitions the kernel's headers then leave alone.
#include <rdma/rdma_user_rxe.h>
#include <sys/socket.h>

#include "lone_adapter.h"
#include "memory_file.h"
#include "os/process.h"
#include "qp_steps.h"
#include "rdma/host/test_caller.h"
#include "rdma/host/uverbs_file.h"
#include "ring_driver.h"

namespace cnuas::fuzz {
namespace {

using namespace rdma;
using namespace rdma::host;

constexpr std::uint64_t kResponse = 0x7000'0000;
constexpr std::uint16_t kResponseBytes = 512;
constexpr std::uint32_t kRegionAt = 4096, kRegionBytes = 1024, kMemoryBytes = 2 * kRegionAt;
constexpr std::uint32_t kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                  IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
constexpr std::uint32_t kDepth = 7;

template <typename... Fields>
Buffer original(std::uint32_t number, const Fields&... fields) {
  constexpr std::size_t kSize = sizeof(ib_uverbs_cmd_hdr) + (sizeof fields + ...);
  constexpr std::uint16_t kRoom = (sizeof fields + ...) >= sizeof kResponse ? kResponseBytes / 4 : 0;
  return buffer_of(ib_uverbs_cmd_hdr{number, kSize / 4, kRoom}, fields...);
}

template <typename Fields>
Buffer extended(std::uint32_t number, const Fields& fields) {
  return buffer_of(
      ib_uverbs_cmd_hdr{number | UverbsCommand::kExtended, sizeof fields / 8, kResponseBytes / 8},
      ib_uverbs_ex_cmd_hdr{kResponse, 0, kResponseBytes / 8}, fields);
}

// Makes sound commands. The first object of each kind has the handle 1.
struct Commands {
  const Gid& gid;
  unsigned type = IBV_QPT_RC;
  std::uint32_t peer_qp = 0;

  static Buffer register_region() {
    return original(IB_USER_VERBS_CMD_REG_MR,
                    ib_uverbs_reg_mr{kResponse, kRegionAt, kRegionBytes, kRegionAt, 1, kRights});
  }
  static Buffer allocate_window() {
    return original(IB_USER_VERBS_CMD_ALLOC_MW, ib_uverbs_alloc_mw{kResponse, 1, IBV_MW_TYPE_2});
  }
  static Buffer create_cq(int channel) {
    return original(IB_USER_VERBS_CMD_CREATE_CQ, ib_uverbs_create_cq{kResponse, 1, kDepth, 0, channel});
  }
  Buffer create_qp(std::uint8_t shares_receives) const {
    return original(IB_USER_VERBS_CMD_CREATE_QP,
                    ib_uverbs_create_qp{kResponse, 2, 1, 1, 1, 1, kDepth, kDepth, 2, 2, 32, 0,
                                        static_cast<std::uint8_t>(type), shares_receives});
  }
  Buffer create_address_handle() const {
    ib_uverbs_create_ah request{
        kResponse, 0, 1, 0, {.dlid = LoneAdapter::kLid, .is_global = 1, .port_num = 1}};
    std::ranges::copy(gid.bytes, request.attr.grh.dgid);
    return original(IB_USER_VERBS_CMD_CREATE_AH, request);
  }
  Buffer modify_qp(std::uint32_t handle, unsigned state) const {
    ib_uverbs_modify_qp request{.dest = {.dlid = LoneAdapter::kLid, .is_global = 1, .port_num = 1},
                                .qp_handle = handle,
                                .attr_mask = mask_for(type, state),
                                .dest_qp_num = peer_qp,
                                .qp_access_flags = kRights,
                                .qp_state = static_cast<std::uint8_t>(state),
                                .path_mtu = IBV_MTU_256,
                                .max_rd_atomic = 2,
                                .max_dest_rd_atomic = 2,
                                .port_num = 1,
                                .timeout = 14};
    std::ranges::copy(gid.bytes, request.dest.dgid);
    return original(IB_USER_VERBS_CMD_MODIFY_QP, request);
  }

  Buffer any(Input& input) const {
    const std::uint32_t handle = 1 + input.below(3);
    // Most that only name an object have one of two layouts.
    const ib_uverbs_destroy_qp named{kResponse, handle};
    switch (input.below(20)) {
      case 0:
        return original(
            input.pick<std::uint32_t>({IB_USER_VERBS_CMD_ALLOC_PD, IB_USER_VERBS_CMD_GET_CONTEXT,
                                       IB_USER_VERBS_CMD_QUERY_DEVICE, IB_USER_VERBS_CMD_QUERY_PORT,
                                       IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL}),
            named);
      case 1:
        return original(
            input.pick<std::uint32_t>({IB_USER_VERBS_CMD_DEALLOC_PD, IB_USER_VERBS_CMD_DEREG_MR,
                                       IB_USER_VERBS_CMD_DEALLOC_MW, IB_USER_VERBS_CMD_DESTROY_AH}),
            handle);
      case 2:
      case 3:
        return original(input.pick<std::uint32_t>({IB_USER_VERBS_CMD_DESTROY_QP, IB_USER_VERBS_CMD_DESTROY_CQ,
                                                   IB_USER_VERBS_CMD_DESTROY_SRQ, IB_USER_VERBS_CMD_QUERY_QP,
                                                   IB_USER_VERBS_CMD_QUERY_SRQ}),
                        named);
      case 4: return register_region();
      case 5: return allocate_window();
      case 6: return create_cq(input.pick({-1, 0}));
      case 7: return extended(IB_USER_VERBS_EX_CMD_CREATE_CQ, ib_uverbs_ex_create_cq{3, kDepth, 0, -1});
      case 8:
        return original(IB_USER_VERBS_CMD_RESIZE_CQ, ib_uverbs_resize_cq{kResponse, handle, input.below(32)});
      case 9:
        return original(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, ib_uverbs_req_notify_cq{handle, input.below(2)});
      case 10:
        return original(IB_USER_VERBS_CMD_CREATE_SRQ, ib_uverbs_create_srq{kResponse, 4, 1, kDepth, 2});
      case 11:
        return original(IB_USER_VERBS_CMD_MODIFY_SRQ,
                        ib_uverbs_modify_srq{handle, input.below(4), input.below(32), input.below(4)},
                        rxe_modify_srq_cmd{kResponse});
      case 12: return create_address_handle();
      case 13: return create_qp(input.pick<std::uint8_t>({0, 1}));
      case 14:
        return extended(IB_USER_VERBS_EX_CMD_CREATE_QP,
                        ib_uverbs_ex_create_qp{5, 1, handle, 1, 1, kDepth, kDepth, 2, 2, 0, 0, IBV_QPT_UD});
      case 15: return extended(IB_USER_VERBS_EX_CMD_QUERY_DEVICE, ib_uverbs_ex_query_device{});
      case 16:
        return original(
            input.pick<std::uint32_t>({IB_USER_VERBS_CMD_ATTACH_MCAST, IB_USER_VERBS_CMD_DETACH_MCAST}),
            ib_uverbs_attach_mcast{{0xFF, 0x12}, handle, 0xC000});
      default: return modify_qp(handle, input.below(IBV_QPS_ERR + 1));
    }
  }
};

void use_adapter(os::EventLoop& loop, LoneAdapter& adapter, Input& input) {
  Processes processes;
  Caller program(loop.scheduler(), std::make_unique<UverbsFile>(loop, adapter.nic, processes));
  const auto must = [&](const Buffer& command) -> Caller& {
    CNUAS_CHECK(program.write(command) == std::ssize(command));
    return program;
  };
  auto [lifeline, held_end] = os::make_socket_pair(SOCK_STREAM);
  std::vector<os::Fd> shared;
  shared.push_back(std::move(lifeline));
  shared.push_back(make_memory_file(kMemoryBytes));
  CNUAS_CHECK(program.call({Call::kShareMemory}, {}, std::move(shared)) == 0);

  Commands commands{adapter.nic.port().gids()[0], input.pick<unsigned>({IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD})};
  must(original(IB_USER_VERBS_CMD_GET_CONTEXT, kResponse));
  must(original(IB_USER_VERBS_CMD_ALLOC_PD, kResponse));
  must(original(IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, kResponse));
  const auto write = [&](const Buffer& command) {
    std::vector<os::Fd> channel;
    channel.emplace_back(dup(program.given.at(1).get()));
    return program.call({Call::kWrite}, command, std::move(channel));
  };
  const MappedFile queues(program.descriptor(), 1 << 20);
  const auto driver_of = [&](const mminfo& place, RingShape shape) {
    return RingDriver(queues.bytes().subspan(place.offset, place.size), shape);
  };
  CNUAS_CHECK(write(Commands::create_cq(0)) > 0);
  RingDriver completions = driver_of(program.stored<mminfo>(1), RingShape::for_completions(kDepth));
  const auto rings = must(commands.create_qp(0)).stored<rxe_create_qp_resp>(1);
  RingDriver sends = driver_of(rings.sq_mi, RingShape::for_sends(kDepth, 2, 32));
  RingDriver receives = driver_of(rings.rq_mi, RingShape::for_receives(kDepth, 2));
  commands.peer_qp = program.stored<ib_uverbs_create_qp_resp>().qpn;
  for (const unsigned state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) must(commands.modify_qp(1, state));
  const std::uint32_t key = must(Commands::register_region()).stored<ib_uverbs_reg_mr_resp>().lkey;
  const Names names{kRegionAt,
                    key,
                    key,
                    must(Commands::allocate_window()).stored<ib_uverbs_alloc_mw_resp>().rkey,
                    must(commands.create_address_handle()).stored<rxe_create_ah_resp>(1).ah_num,
                    commands.peer_qp};

  while (input.has_step()) {
    switch (input.below(10)) {
      case 0:
        sends.post_send(names, input);
        program.write(original(IB_USER_VERBS_CMD_POST_SEND, ib_uverbs_post_send{kResponse, 1}));
        break;
      case 1: receives.post_receive(names, input); break;
      case 2: input.pick({&completions, &sends, &receives})->spoil_header(input); break;
      case 3: input.spoil(queues.bytes().first(offsetof(Doorbells, rung) + 8)); break;
      default:
        Buffer command = commands.any(input);
        input.spoil_with_length(command);
        const std::size_t before = adapter.resources();
        const std::int64_t result = write(command);
        CNUAS_CHECK(result < 0 ? adapter.resources() == before : result == std::ssize(command));
    }
    let_time_pass(loop.scheduler(), input);
  }
}

void run(Input& input) {
  os::EventLoop loop;
  LoneAdapter adapter(loop.scheduler(), choose_link_layer(input));
  use_adapter(loop, adapter, input);
  CNUAS_CHECK(adapter.resources() == 0);
}

}  // namespace

Target target() { return {run}; }

}  // namespace cnuas::fuzz
