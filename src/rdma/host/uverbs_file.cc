#include "rdma/host/uverbs_file.h"

#include <sys/eventfd.h>

#include <bit>

#include "rdma/host/identity.h"
#include "rdma/nic/qp_layouts.h"
#include "rdma/nic/verb_names.h"

namespace cnuas::rdma::host {
namespace {

static_assert(kHighestLimits.max_qp < Doorbells::kMaxHandle - 1);

template <typename Visit>
void take_bits(std::atomic<std::uint64_t>& word, std::size_t word_index, Visit visit) {
  if (word.load() == 0) return;
  for (std::uint64_t bits = word.exchange(0); bits != 0; bits &= bits - 1)
    visit(word_index * 64 + std::countr_zero(bits));
}

VerbCall call_of(const UverbsCommand& command) {
  VerbCall call{.verb = verb_of(command.number()), .process = command.call().caller()};
  if (command.number() == IB_USER_VERBS_CMD_REG_MR) call.subject = command.fields<ib_uverbs_reg_mr>().start;
  if (command.number() == IB_USER_VERBS_CMD_CREATE_QP)
    call.inline_bytes = command.fields<ib_uverbs_create_qp>().max_inline_data;
  if (command.number() == (IB_USER_VERBS_EX_CMD_CREATE_QP | UverbsCommand::kExtended))
    call.inline_bytes = command.fields<ib_uverbs_ex_create_qp>().max_inline_data;
  if (command.number() == IB_USER_VERBS_CMD_MODIFY_QP) {
    const auto request = command.fields<ib_uverbs_modify_qp>();
    call.subject = request.qp_handle;
    call.new_state = state_asked_for(request.qp_state, request.attr_mask);
  }
  return call;
}

}  // namespace

UverbsFile::UverbsFile(os::EventLoop& loop, Nic& nic, Processes& processes)
    : loop_(loop),
      nic_(nic),
      processes_(processes),
      limits_(nic.config().limits),
      doorbell_block_(memory_.allocate(Doorbells::kMappedSize)),
      doorbells_(*reinterpret_cast<Doorbells*>(doorbell_block_->bytes.data())),
      doorbell_(os::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create a doorbell")),
      // Edge-triggered, so that it never needs reading.
      doorbell_watch_(loop, doorbell_.get(), EPOLLIN | EPOLLET,
                      [this](std::uint32_t) { answer_doorbells(); }),
      pds_("protection domain", limits_.max_pd),
      regions_("memory region", limits_.max_mr),
      windows_("memory window", limits_.max_mr),
      address_handles_("address handle", limits_.max_ah),
      cqs_("completion queue", limits_.max_cq),
      srqs_("shared receive queue", limits_.max_srq),
      qps_("queue pair", limits_.max_qp, 1, Doorbells::kMaxHandle - 1) {}

// Each kind before those that it uses.
UverbsFile::~UverbsFile() {
  for (const auto& [handle, qp] : qps_) {
    for (const auto& [group, lids] : qp->groups) nic_.detach_multicast(qp->number, group);
    nic_.destroy_qp(qp->number);
  }
  for (const auto& [handle, srq] : srqs_) nic_.destroy_srq(srq->number);
  for (const auto& [handle, cq] : cqs_) nic_.destroy_cq(cq->number);
  for (const auto& [handle, address] : address_handles_) nic_.destroy_address_handle(address->number);
  for (const auto& [handle, window] : windows_) nic_.free_window(window->number);
  for (const auto& [handle, region] : regions_) nic_.deregister_region(region->number);
  for (const auto& [handle, pd] : pds_) nic_.free_pd(pd->number);
}

void UverbsFile::answer_doorbells() {
  // First, so that a doorbell rung from now on wakes us again.
  doorbells_.signalled = 0;
  for (std::size_t group = 0; group < doorbells_.words_rung.size(); ++group) {
    take_bits(doorbells_.words_rung[group], group, [&](std::size_t word) {
      take_bits(doorbells_.rung[word], word, [&](std::size_t handle) {
        if (const Qp* qp = qps_.find(static_cast<std::uint32_t>(handle))) nic_.ring_doorbell(qp->number);
      });
    });
  }
}

void UverbsFile::handle(SystemCall& call) {
  switch (call.request().call) {
    case Call::kWrite:
      // A command must not overtake the work that was posted before it, so it takes its turn behind that.
      if (doorbells_.signalled != 0) answer_doorbells();
      command_turn_.emplace(loop_.scheduler(),
                            [this, &call] { finish_on_error(call, [&] { run(call, true); }); });
      return command_turn_->arm_at_once();
    case Call::kShareMemory: return share_memory(call);
    case Call::kWatchFile: return watch_file(call);
    default: return call.finish(-EINVAL);
  }
}

void UverbsFile::run(SystemCall& call, bool is_first_attempt) {
  VerbCall asked{.verb = kUnknownVerb, .process = call.caller()};
  try {
    const UverbsCommand command(call);
    asked = call_of(command);
    // The adapter admits posts itself, as most never come this way.
    if (is_first_attempt && command.number() != IB_USER_VERBS_CMD_POST_SEND) nic_.admit_verb(asked.verb);
    dispatch(command);
    nic_.success_observers().notify(asked);
    call.finish(std::ssize(call.body()));
  } catch (const VerbError& error) {
    nic_.record_refusal(asked, error);
    throw;
  } catch (const Unresolved& peer) {
    resolution_ =
        nic_.port().neighbours().resolve(peer.gid, [this, &call, peer, asked](Neighbours::Answer mac) {
          if (mac) return finish_on_error(call, [&] { run(call, false); });
          nic_.record(
              {.kind = Mishap::Kind::kVerb,
               .cause = Cause::kNoAnswer,
               .what = fmt::format("{} failed: no adapter answered for GID {}", asked.verb, peer.gid.text()),
               .status = ETIMEDOUT,
               .process = call.caller(),
               .sought = peer.gid,
               .call = asked});
          call.finish(-ETIMEDOUT);
        });
  }
}

void UverbsFile::dispatch(Command command) {
  constexpr std::uint32_t kExtended = UverbsCommand::kExtended;
  if (command.number() == IB_USER_VERBS_CMD_GET_CONTEXT) return get_context(command);
  if (!async_events_) throw VerbError(EINVAL, "the first command must be GET_CONTEXT");
  switch (command.number()) {
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
    case IB_USER_VERBS_EX_CMD_QUERY_DEVICE | kExtended: return query_device(command);
    case IB_USER_VERBS_CMD_QUERY_PORT: return query_port(command);
    case IB_USER_VERBS_CMD_ALLOC_PD: return allocate_pd(command);
    case IB_USER_VERBS_CMD_DEALLOC_PD: return free_pd(command);
    case IB_USER_VERBS_CMD_REG_MR: return register_region(command);
    case IB_USER_VERBS_CMD_DEREG_MR: return deregister_region(command);
    case IB_USER_VERBS_CMD_ALLOC_MW: return allocate_window(command);
    case IB_USER_VERBS_CMD_DEALLOC_MW: return free_window(command);
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return create_channel(command);
    case IB_USER_VERBS_CMD_CREATE_CQ:
    case IB_USER_VERBS_EX_CMD_CREATE_CQ | kExtended: return create_cq(command);
    case IB_USER_VERBS_CMD_RESIZE_CQ: return resize_cq(command);
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ: return request_notification(command);
    case IB_USER_VERBS_CMD_DESTROY_CQ: return destroy_cq(command);
    case IB_USER_VERBS_CMD_CREATE_SRQ: return create_srq(command);
    case IB_USER_VERBS_CMD_MODIFY_SRQ: return modify_srq(command);
    case IB_USER_VERBS_CMD_QUERY_SRQ: return query_srq(command);
    case IB_USER_VERBS_CMD_DESTROY_SRQ: return destroy_srq(command);
    case IB_USER_VERBS_CMD_CREATE_AH: return create_address_handle(command);
    case IB_USER_VERBS_CMD_DESTROY_AH: return destroy_address_handle(command);
    case IB_USER_VERBS_CMD_CREATE_QP:
    case IB_USER_VERBS_EX_CMD_CREATE_QP | kExtended: return create_qp(command);
    case IB_USER_VERBS_CMD_MODIFY_QP: return modify_qp(command);
    case IB_USER_VERBS_CMD_POST_SEND: return post_send(command);
    case IB_USER_VERBS_CMD_QUERY_QP: return query_qp(command);
    case IB_USER_VERBS_CMD_DESTROY_QP: return destroy_qp(command);
    case IB_USER_VERBS_CMD_ATTACH_MCAST: return attach_multicast(command);
    case IB_USER_VERBS_CMD_DETACH_MCAST: return detach_multicast(command);
    default: throw VerbError(EOPNOTSUPP, "uverbs command {:#x} is not supported", command.number());
  }
}

MacAddress UverbsFile::peer_mac_for(const ibv_ah_attr& address) const {
  const std::size_t source = address.grh.sgid_index;
  if (address.port_num == 1 && address.is_global != 0 && source >= nic_.port().gids().size() &&
      source < kGidTableLength)
    throw VerbError(ENODATA, "sgid_index is {}, but the last GID is {}", source,
                    nic_.port().gids().size() - 1);
  // This also refuses a senseless address at once, rather than after a second of asking.
  const Route route = nic_.port().route_to(address, {});
  if (route.link_layer != LinkLayer::kEthernet) return {};
  const std::optional<MacAddress> mac = nic_.port().neighbours().known(route.grh->destination);
  if (!mac) throw Unresolved{route.grh->destination};
  return *mac;
}

EventHandler UverbsFile::event_handler_for(std::uint64_t cookie) {
  return [this, cookie](ibv_event_type type) { async_events_->post({cookie, type}); };
}

std::pair<QueueMemory::Block, Ring> UverbsFile::allocate_ring(RingShape shape) {
  QueueMemory::Block block = memory_.allocate(shape.memory_size());
  const Ring ring(block->bytes, shape);
  return {std::move(block), ring};
}

}  // namespace cnuas::rdma::host
