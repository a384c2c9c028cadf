// The commands for completion channels, completion queues and shared receive queues.
#include "rdma/host/queue_sizes.h"
#include "rdma/host/uverbs_file.h"

namespace cnuas::rdma::host {
namespace {

RingShape completion_shape(const NicLimits& limits, std::uint32_t wanted) {
  if (wanted == 0) throw VerbError(EINVAL, "a completion queue needs at least one entry");
  return RingShape::for_completions(
      std::min(limits.max_cqe, std::bit_ceil(at_most(limits.max_cqe, wanted, "cqe") + 1) - 1));
}

RingShape shared_receive_shape(const NicLimits& limits, std::uint32_t wanted, std::uint32_t buffers) {
  if (wanted == 0) throw VerbError(EINVAL, "a shared receive queue needs at least one entry");
  return RingShape::for_receives(work_queue_depth(limits.max_srq_wr, wanted, "max_wr"), buffers);
}

// The original form, as the extended one.
ib_uverbs_ex_create_cq cq_request_of(const UverbsCommand& command) {
  if (command.number() != IB_USER_VERBS_CMD_CREATE_CQ) return command.fields<ib_uverbs_ex_create_cq>();
  const auto plain = command.fields<ib_uverbs_create_cq>();
  return {plain.user_handle, plain.cqe, plain.comp_vector, plain.comp_channel};
}

}  // namespace

void UverbsFile::create_channel(Command command) {
  command.require_room(sizeof(ib_uverbs_create_comp_channel_resp));
  os::Fd program_end;
  auto channel = std::make_shared<EventPipe>(loop_, sizeof(ib_uverbs_comp_event_desc), program_end, [this] {
    std::erase_if(channels_, [](const auto& entry) { return entry.second->closed(); });
  });
  channels_[EventPipe::identity_of(program_end.get())] = std::move(channel);
  command.respond_with_descriptor(std::move(program_end), Store::Kind::kDescriptor);
}

void UverbsFile::create_cq(Command command) {
  const ib_uverbs_ex_create_cq request = cq_request_of(command);
  command.require_room(sizeof(ib_uverbs_create_cq_resp), sizeof(rxe_create_cq_resp));
  if (request.comp_mask != 0 || request.flags != 0) {
    throw VerbError(EOPNOTSUPP, "completion queue flags {:#x} are not supported", request.flags);
  }
  at_most(kCompletionVectors - 1, request.comp_vector, "comp_vector");
  std::shared_ptr<EventPipe> channel;
  if (request.comp_channel >= 0) {
    const std::vector<os::Fd>& sent = command.call().descriptors();
    const auto found = sent.empty() ? channels_.end() : channels_.find(EventPipe::identity_of(sent[0].get()));
    if (found == channels_.end())
      throw VerbError(EBADF, "the completion channel is not one of this context's");
    channel = found->second;
  }

  auto [block, ring] = allocate_ring(completion_shape(limits_, request.cqe));
  auto cq = std::make_unique<Cq>(Cq{request.user_handle, {std::move(block), CompletionRing(ring)}, channel});
  const Cq& made = *cq;
  const auto notify = [&made] {
    if (made.channel) made.channel->post({made.cookie});
  };
  const auto has_sleeper = [&made, owner = command.call().caller()] {
    return made.channel && made.channel->is_awaited_by(owner);
  };
  cq->number = nic_.create_cq(
      {&cq->queue.ring, notify, event_handler_for(cq->cookie), channel != nullptr, has_sleeper});

  const ib_uverbs_ex_create_cq_resp response{.base = {cqs_.adopt(std::move(cq)), made.queue.ring.depth()},
                                             .response_length = command.room_for(sizeof response)};
  command.respond(command.extended() ? bytes_of(response) : bytes_of(response.base),
                  bytes_of(mapping_of(made.queue.block)));
}

// The provider holds the queue's lock meanwhile, so nothing is polled while the entries move.
void UverbsFile::resize_cq(Command command) {
  const auto request = command.fields<ib_uverbs_resize_cq>();
  command.require_room(sizeof(ib_uverbs_resize_cq_resp), sizeof(rxe_resize_cq_resp));
  SharedRing<CompletionRing>& queue = cqs_.at(request.cq_handle).queue;
  auto [block, ring] = allocate_ring(completion_shape(limits_, request.cqe));
  if (request.cqe < queue.ring.waiting() || !queue.ring.move_to(ring)) {
    throw VerbError(EINVAL, "{} entries cannot hold the {} completions that are waiting", request.cqe,
                    queue.ring.waiting());
  }
  queue.block = std::move(block);
  command.respond(bytes_of(ib_uverbs_resize_cq_resp{.cqe = queue.ring.depth()}),
                  bytes_of(mapping_of(queue.block)));
}

void UverbsFile::request_notification(Command command) {
  const auto request = command.fields<ib_uverbs_req_notify_cq>();
  nic_.request_notification(cqs_.at(request.cq_handle).number, request.solicited_only != 0);
}

void UverbsFile::destroy_cq(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_destroy_cq>().cq_handle;
  command.require_room(sizeof(ib_uverbs_destroy_cq_resp));
  const Cq& cq = cqs_.at(handle);
  nic_.destroy_cq(cq.number);
  command.respond(bytes_of(ib_uverbs_destroy_cq_resp{cq.channel ? cq.channel->withdraw(cq.cookie) : 0,
                                                     async_events_->withdraw(cq.cookie)}));
  cqs_.erase(handle);
}

void UverbsFile::create_srq(Command command) {
  const auto request = command.fields<ib_uverbs_create_srq>();
  command.require_room(sizeof(ib_uverbs_create_srq_resp), sizeof(rxe_create_srq_resp));
  const std::uint32_t pd = pds_.at(request.pd_handle).number;
  const std::uint32_t buffers = std::max(1U, at_most(limits_.max_sge, request.max_sge, "max_sge"));

  auto [block, ring] = allocate_ring(shared_receive_shape(limits_, request.max_wr, buffers));
  auto srq = std::make_unique<Srq>(Srq{request.user_handle, {std::move(block), ReceiveRing(ring, buffers)}});
  const Srq& made = *srq;
  // srq_limit means nothing at creation (ibv_create_srq(3)).
  srq->number = nic_.create_srq({pd, &srq->queue.ring, event_handler_for(srq->cookie)});
  command.respond(
      bytes_of(ib_uverbs_create_srq_resp{srqs_.adopt(std::move(srq)), made.queue.ring.depth(), buffers}),
      bytes_of(rxe_create_srq_resp{mapping_of(made.queue.block), made.number}));
}

void UverbsFile::modify_srq(Command command) {
  const auto request = command.fields<ib_uverbs_modify_srq>();
  Srq& srq = srqs_.at(request.srq_handle);
  ReceiveRing& current = srq.queue.ring;
  const bool resizes = (request.attr_mask & IBV_SRQ_MAX_WR) != 0;
  const bool sets_limit = (request.attr_mask & IBV_SRQ_LIMIT) != 0;
  const std::uint32_t limit = sets_limit ? request.srq_limit : nic_.srq_limit(srq.number);
  const std::uint32_t depth = resizes ? request.max_wr : current.depth();
  if (limit > depth) throw VerbError(EINVAL, "srq_limit is {}, which is more than max_wr, {}", limit, depth);

  if (resizes) {
    const std::uint64_t where_to_tell = command.fields<rxe_modify_srq_cmd>(sizeof request).mmap_info_addr;
    auto [block, ring] = allocate_ring(shared_receive_shape(limits_, depth, current.max_buffers()));
    if (!current.move_to(ring)) {
      throw VerbError(EINVAL, "{} entries cannot hold the {} receives that are posted", depth,
                      current.waiting());
    }
    srq.queue.block = std::move(block);
    command.call().store(where_to_tell, bytes_of(mapping_of(srq.queue.block)));
  }
  nic_.set_srq_limit(srq.number, limit);
}

void UverbsFile::query_srq(Command command) {
  const Srq& srq = srqs_.at(command.fields<ib_uverbs_query_srq>().srq_handle);
  command.respond(bytes_of(ib_uverbs_query_srq_resp{srq.queue.ring.depth(), srq.queue.ring.max_buffers(),
                                                    nic_.srq_limit(srq.number)}));
}

void UverbsFile::destroy_srq(Command command) {
  const std::uint32_t handle = command.fields<ib_uverbs_destroy_srq>().srq_handle;
  command.require_room(sizeof(ib_uverbs_destroy_srq_resp));
  const Srq& srq = srqs_.at(handle);
  nic_.destroy_srq(srq.number);
  command.respond(bytes_of(ib_uverbs_destroy_srq_resp{async_events_->withdraw(srq.cookie)}));
  srqs_.erase(handle);
}

}  // namespace cnuas::rdma::host
