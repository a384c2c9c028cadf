// What must be done above libibverbs, because beneath it there is no call to catch.
#include "rdma/preload/verbs_library.h"

#include <infiniband/verbs.h>
#include <sched.h>

#include <string_view>

#include "rdma/preload/descriptor_table.h"
#include "rdma/preload/provider_repairs.h"
#include "rdma/preload/trace.h"
#include "rdma/preload/uverbs.h"

using namespace cnuas::rdma::preload;

namespace {

constexpr unsigned kEmptyPollsBetweenChecks = 64;

// A program that loaded libibverbs with RTLD_LOCAL calls us all the same, but RTLD_NEXT does not reach it.
// It may also unload the library, so the answer is not kept.
template <typename Function>
Function in_libibverbs(const char* name) {
  const KeepErrno keep;
  void* found = dlvsym(RTLD_NEXT, name, kVerbsVersion);
  if (found != nullptr) return reinterpret_cast<Function>(found);
  if (void* library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    found = look_up_version(library, name, kVerbsVersion);
    dlclose(library);
  }
  return reinterpret_cast<Function>(found);
}

#define CNUAS_NEXT_VERB(name) (in_libibverbs<decltype(&::name)>(#name))

// The provider polls memory and makes no system call. Once programs outnumber cores, that starves the daemon
// which would fill the queue, and it would go on for ever if the daemon died. False if it has.
//
// The caller then polls again, since a rest may last milliseconds. Programs such as libfabric rely on "empty"
// being fresh, and crash if they go on to hear of a disconnection before the last completion.
bool rest_after_empty_poll(OpenFile& file) {
  sched_yield();
  if (file.empty_polls.fetch_add(1, std::memory_order_relaxed) % kEmptyPollsBetweenChecks == 0) {
    file.check_lab_is_gone();
  }
  return !file.lab_is_gone;
}

int poll_cq(ibv_cq* cq, int capacity, ibv_wc* completions) {
  OpenFile* file = descriptor_table::peek(cq->context->cmd_fd);
  if (file == nullptr) return -EBADF;
  const int count = file->poll_cq(cq, capacity, completions);
  if (count != 0) return count;
  return rest_after_empty_poll(*file) ? file->poll_cq(cq, capacity, completions) : -EIO;
}

int start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  OpenFile* file = descriptor_table::peek(cq->context->cmd_fd);
  if (file == nullptr) return EBADF;
  const auto start = file->start_poll.load(std::memory_order_relaxed);
  if (const int error = start(cq, attributes); error != ENOENT) return error;
  return rest_after_empty_poll(*file) ? start(cq, attributes) : EIO;
}

ibv_cq_ex* create_cq_ex(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  OpenFile* file = descriptor_table::peek(context->cmd_fd);
  if (file == nullptr) {
    errno = EBADF;
    return nullptr;
  }
  ibv_cq_ex* cq = file->create_cq_ex(context, attributes);
  if (cq != nullptr) {
    repair_polling(*cq);
    file->start_poll = cq->start_poll;
    cq->start_poll = start_poll;
    if (is_tracing()) trace_data_path(*cq);
  }
  return cq;
}

ibv_qp* create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* attributes) {
  OpenFile* file = descriptor_table::peek(context->cmd_fd);
  if (file == nullptr) {
    errno = EBADF;
    return nullptr;
  }
  ibv_qp* qp = file->create_qp_ex(context, attributes);
  // The queue pair is the first member of its extended form.
  if (qp != nullptr && (attributes->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
    repair_inline_lists(*reinterpret_cast<ibv_qp_ex*>(qp));
    if (is_tracing()) trace_data_path(*reinterpret_cast<ibv_qp_ex*>(qp));
  }
  return qp;
}

template <typename Queue>
int destroy_queue(int (*destroy)(Queue*), Queue* queue, AcknowledgedEvents events) {
  events_of_queue_being_destroyed = events;
  const int error = destroy(queue);
  events_of_queue_being_destroyed.reset();
  return error;
}

}  // namespace

CNUAS_INTERPOSE ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* context = CNUAS_NEXT_VERB(ibv_open_device)(device);
  OpenFile* file = context != nullptr ? descriptor_table::peek(context->cmd_fd) : nullptr;
  if (file == nullptr) return context;
  file->poll_cq = context->ops.poll_cq;
  context->ops.poll_cq = poll_cq;
  if (is_tracing()) trace_data_path(*context);
  if (verbs_context* extended = verbs_get_ctx_op(context, create_cq_ex)) {
    file->create_cq_ex = extended->create_cq_ex;
    extended->create_cq_ex = create_cq_ex;
  }
  if (verbs_context* extended = verbs_get_ctx_op(context, create_qp_ex)) {
    file->create_qp_ex = extended->create_qp_ex;
    extended->create_qp_ex = create_qp_ex;
  }
  return context;
}

CNUAS_INTERPOSE int ibv_destroy_cq(ibv_cq* cq) {
  return destroy_queue(CNUAS_NEXT_VERB(ibv_destroy_cq), cq,
                       {.completion = cq->comp_events_completed, .asynchronous = cq->async_events_completed});
}

CNUAS_INTERPOSE int ibv_destroy_qp(ibv_qp* qp) {
  return destroy_queue(CNUAS_NEXT_VERB(ibv_destroy_qp), qp, {.asynchronous = qp->events_completed});
}

CNUAS_INTERPOSE int ibv_destroy_srq(ibv_srq* srq) {
  return destroy_queue(CNUAS_NEXT_VERB(ibv_destroy_srq), srq, {.asynchronous = srq->events_completed});
}

// The aliases are ours whatever else the program has loaded.
#define CNUAS_OWN_VERB(verb) static decltype(verb) own_##verb __attribute__((alias(#verb)));
CNUAS_OWN_VERB(ibv_open_device)
CNUAS_OWN_VERB(ibv_destroy_cq)
CNUAS_OWN_VERB(ibv_destroy_qp)
CNUAS_OWN_VERB(ibv_destroy_srq)

void* cnuas::rdma::preload::interposed_verb(const char* name) {
  const std::string_view wanted = name;
  if (wanted == "ibv_open_device") return reinterpret_cast<void*>(own_ibv_open_device);
  if (wanted == "ibv_destroy_cq") return reinterpret_cast<void*>(own_ibv_destroy_cq);
  if (wanted == "ibv_destroy_qp") return reinterpret_cast<void*>(own_ibv_destroy_qp);
  return wanted == "ibv_destroy_srq" ? reinterpret_cast<void*>(own_ibv_destroy_srq) : nullptr;
}
