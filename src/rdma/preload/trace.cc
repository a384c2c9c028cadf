#include "rdma/preload/trace.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "rdma/host/protocol.h"
#include "rdma/nic/verb_names.h"
#include "rdma/preload/blade.h"
#include "rdma/preload/interpose.h"
#include "rdma/preload/uverbs.h"

namespace cnuas::rdma::preload {
namespace {

constexpr std::array kStates{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
constexpr std::array kQpTypes{"?", "?", "RC", "UC", "UD"};
constexpr std::array kRequests{"WRITE",   "WRITE_WITH_IMM", "SEND",          "SEND_WITH_IMM",
                               "READ",    "CMP_AND_SWP",    "FETCH_AND_ADD", "LOCAL_INV",
                               "BIND_MW", "SEND_WITH_INV"};
constexpr std::array kCompletions{"SEND",          "WRITE",   "READ",     "CMP_AND_SWP",
                                  "FETCH_AND_ADD", "BIND_MW", "LOCAL_INV"};

template <std::size_t Count>
const char* name_in(const std::array<const char*, Count>& names, std::size_t index) {
  return index < Count ? names[index] : "?";
}

// Written whole when it goes, so that threads and processes do not mix their lines.
class Line {
 public:
  explicit Line(const char* verb) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    add("cnuas %ld.%06ld %s[%d] %s", now.tv_sec, now.tv_nsec / 1000, blade_name(), getpid(), verb);
  }
  Line(const Line&) = delete;
  ~Line() {
    text_[size_] = '\n';
    [[maybe_unused]] const ssize_t written = CNUAS_NEXT(write)(STDERR_FILENO, text_.data(), size_ + 1);
  }

  __attribute__((format(printf, 2, 3))) void add(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int wanted = std::vsnprintf(&text_[size_], text_.size() - size_, format, arguments);
    va_end(arguments);
    size_ = std::min(size_ + std::max(wanted, 0), text_.size() - 1);
  }

  void add_result(int error) {
    if (const char* name = strerrorname_np(error); error != 0)
      add(" = %s", name != nullptr ? name : "an error");
  }

  void add_buffers(const ibv_sge* buffers, std::size_t count) {
    for (const ibv_sge& buffer : std::span(buffers, count))
      add(" [addr=0x%" PRIx64 " length=%u lkey=0x%x]", buffer.addr, buffer.length, buffer.lkey);
  }

  void add_address(const std::uint8_t* gid, bool is_global, unsigned gid_index, unsigned lid) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (is_global)
      add(" dgid=%s sgid_index=%u", inet_ntop(AF_INET6, gid, text.data(), text.size()), gid_index);
    add(" dlid=%u", lid);
  }

 private:
  KeepErrno keep_;
  NoCancellation no_cancellation_;
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

void add_changes(Line& line, const ib_uverbs_modify_qp& change) {
  const auto add = [&](ibv_qp_attr_mask bit, const char* format, unsigned value) {
    if ((change.attr_mask & bit) != 0) line.add(format, value);
  };
  line.add(" handle=%u", change.qp_handle);
  if ((change.attr_mask & IBV_QP_STATE) != 0) line.add(" qp_state=%s", name_in(kStates, change.qp_state));
  if ((change.attr_mask & IBV_QP_AV) != 0)
    line.add_address(change.dest.dgid, change.dest.is_global != 0, change.dest.sgid_index, change.dest.dlid);
  add(IBV_QP_DEST_QPN, " dest_qp_num=0x%x", change.dest_qp_num);
  add(IBV_QP_PATH_MTU, " path_mtu=%u", 128U << (change.path_mtu & 7));
  add(IBV_QP_RQ_PSN, " rq_psn=0x%x", change.rq_psn);
  add(IBV_QP_SQ_PSN, " sq_psn=0x%x", change.sq_psn);
  add(IBV_QP_ACCESS_FLAGS, " qp_access_flags=0x%x", change.qp_access_flags);
  add(IBV_QP_PKEY_INDEX, " pkey_index=%u", change.pkey_index);
  add(IBV_QP_PORT, " port_num=%u", change.port_num);
  add(IBV_QP_QKEY, " qkey=0x%x", change.qkey);
  add(IBV_QP_TIMEOUT, " timeout=%u", change.timeout);
  add(IBV_QP_RETRY_CNT, " retry_cnt=%u", change.retry_cnt);
  add(IBV_QP_RNR_RETRY, " rnr_retry=%u", change.rnr_retry);
  add(IBV_QP_MIN_RNR_TIMER, " min_rnr_timer=%u", change.min_rnr_timer);
  add(IBV_QP_MAX_QP_RD_ATOMIC, " max_rd_atomic=%u", change.max_rd_atomic);
  add(IBV_QP_MAX_DEST_RD_ATOMIC, " max_dest_rd_atomic=%u", change.max_dest_rd_atomic);
}

// `fields` follow the address of the response, which is where an extended command's own begin too.
void add_arguments(Line& line, std::uint32_t number, std::span<const char> body,
                   std::span<const char> fields) {
  const auto word = [&](std::size_t offset) { return field_at<std::uint32_t>(body, offset); };
  const auto wide = [&](std::size_t offset) { return field_at<std::uint64_t>(body, offset); };
  switch (number) {
    case IB_USER_VERBS_CMD_REG_MR:
      return line.add(" addr=0x%" PRIx64 " length=%" PRIu64 " access=0x%x",
                      wide(offsetof(ib_uverbs_reg_mr, start)), wide(offsetof(ib_uverbs_reg_mr, length)),
                      word(offsetof(ib_uverbs_reg_mr, access_flags)));
    case IB_USER_VERBS_CMD_CREATE_CQ:
      return line.add(" cqe=%u", field_at<std::uint32_t>(fields, offsetof(ib_uverbs_ex_create_cq, cqe)));
    case IB_USER_VERBS_CMD_CREATE_QP: {
      const auto field = [&](std::size_t offset) { return field_at<std::uint32_t>(fields, offset); };
      return line.add(
          " qp_type=%s max_send_wr=%u max_recv_wr=%u sq_sig_all=%u",
          name_in(kQpTypes, field_at<std::uint8_t>(fields, offsetof(ib_uverbs_ex_create_qp, qp_type))),
          field(offsetof(ib_uverbs_ex_create_qp, max_send_wr)),
          field(offsetof(ib_uverbs_ex_create_qp, max_recv_wr)),
          field_at<std::uint8_t>(fields, offsetof(ib_uverbs_ex_create_qp, sq_sig_all)));
    }
    case IB_USER_VERBS_CMD_CREATE_AH: {
      const auto address = field_at<ib_uverbs_ah_attr>(body, offsetof(ib_uverbs_create_ah, attr));
      return line.add_address(address.grh.dgid, address.is_global != 0, address.grh.sgid_index, address.dlid);
    }
    case IB_USER_VERBS_CMD_MODIFY_QP: return add_changes(line, field_at<ib_uverbs_modify_qp>(body, 0));
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ: return line.add(" handle=%u", word(0));
    case IB_USER_VERBS_CMD_QUERY_QP:
    case IB_USER_VERBS_CMD_DESTROY_QP:
    case IB_USER_VERBS_CMD_DESTROY_SRQ:
    case IB_USER_VERBS_CMD_DESTROY_CQ: return line.add(" handle=%u", field_at<std::uint32_t>(fields, 0));
    default: return;
  }
}

// Every response to a command that makes something starts with its handle.
void add_response(Line& line, std::uint32_t number, const std::uint32_t* response) {
  switch (number) {
    case IB_USER_VERBS_CMD_REG_MR:
      return line.add(" = handle=%u lkey=0x%x rkey=0x%x", response[0], response[1], response[2]);
    case IB_USER_VERBS_CMD_CREATE_QP: return line.add(" = handle=%u qp_num=0x%x", response[0], response[1]);
    case IB_USER_VERBS_CMD_ALLOC_PD:
    case IB_USER_VERBS_CMD_CREATE_CQ:
    case IB_USER_VERBS_CMD_CREATE_SRQ:
    case IB_USER_VERBS_CMD_CREATE_AH: return line.add(" = handle=%u", response[0]);
    default: return;
  }
}

// The provider's function that was in a member's place. All its objects have the same.
template <auto Member>
struct Provider;
template <typename Object, typename Function, Function Object::*Member>
struct Provider<Member> {
  static void replace(Object& object, Function ours) {
    if (object.*Member != nullptr) original = std::exchange(object.*Member, ours);
  }
  static Function call() { return original.load(std::memory_order_relaxed); }
  static inline constinit std::atomic<Function> original = nullptr;
};

// Requests are shown before they are posted, so that no other thread can show their completions first.
int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
  for (const ibv_send_wr* request = first; request != nullptr; request = request->next) {
    Line line("ibv_post_send");
    line.add(" qp_num=0x%x wr_id=0x%" PRIx64 " %s send_flags=0x%x", qp->qp_num, request->wr_id,
             name_in(kRequests, request->opcode), request->send_flags);
    line.add_buffers(request->sg_list, std::max(request->num_sge, 0));
    const auto& target = request->wr;
    if (qp->qp_type == IBV_QPT_UD) {
      line.add(" remote_qpn=0x%x remote_qkey=0x%x", target.ud.remote_qpn, target.ud.remote_qkey);
    } else if (request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
               request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
      line.add(" remote_addr=0x%" PRIx64 " rkey=0x%x", target.atomic.remote_addr, target.atomic.rkey);
    } else if (request->opcode <= IBV_WR_RDMA_WRITE_WITH_IMM || request->opcode == IBV_WR_RDMA_READ) {
      line.add(" remote_addr=0x%" PRIx64 " rkey=0x%x", target.rdma.remote_addr, target.rdma.rkey);
    }
  }
  const int error = Provider<&ibv_context_ops::post_send>::call()(qp, first, refused);
  if (error != 0) Line("ibv_post_send").add_result(error);
  return error;
}

template <auto Member, typename Queue>
int post_receive(Queue* queue, ibv_recv_wr* first, ibv_recv_wr** refused) {
  constexpr bool kIsShared = std::is_same_v<Queue, ibv_srq>;
  const char* verb = kIsShared ? "ibv_post_srq_recv" : "ibv_post_recv";
  for (const ibv_recv_wr* request = first; request != nullptr; request = request->next) {
    Line line(verb);
    if constexpr (!kIsShared) line.add(" qp_num=0x%x", queue->qp_num);
    line.add(" wr_id=0x%" PRIx64, request->wr_id);
    line.add_buffers(request->sg_list, std::max(request->num_sge, 0));
  }
  const int error = Provider<Member>::call()(queue, first, refused);
  if (error != 0) Line(verb).add_result(error);
  return error;
}

void show(const ibv_wc& completion) {
  Line line("completion");
  line.add(" qp_num=0x%x wr_id=0x%" PRIx64 " status=%d", completion.qp_num, completion.wr_id,
           completion.status);
  if (completion.status != IBV_WC_SUCCESS) return;
  line.add(" %s byte_len=%u",
           (completion.opcode & IBV_WC_RECV) != 0 ? "RECV" : name_in(kCompletions, completion.opcode),
           completion.byte_len);
}

int poll_cq(ibv_cq* cq, int capacity, ibv_wc* completions) {
  const int count = Provider<&ibv_context_ops::poll_cq>::call()(cq, capacity, completions);
  for (int i = 0; i < count; ++i) show(completions[i]);
  return count;
}

// An extended queue can be asked only for the fields that the program chose.
template <auto Member, typename... Arguments>
int poll_extended(ibv_cq_ex* cq, Arguments... arguments) {
  const int error = Provider<Member>::call()(cq, arguments...);
  if (error != 0) return error;
  show({.wr_id = cq->wr_id,
        .status = cq->status,
        .opcode = cq->read_opcode(cq),
        .byte_len = cq->read_byte_len != nullptr ? cq->read_byte_len(cq) : 0,
        .qp_num = cq->read_qp_num != nullptr ? cq->read_qp_num(cq) : 0});
  return 0;
}

// Shows one of the ibv_wr_* calls, with its numbers in their order.
template <auto Member>
struct Step;
template <typename Result, typename... Arguments, Result (*ibv_qp_ex::*Member)(ibv_qp_ex*, Arguments...)>
struct Step<Member> {
  static void trace(ibv_qp_ex& qp, const char* name) {
    verb = name;
    Provider<Member>::replace(qp, call);
  }
  static Result call(ibv_qp_ex* qp, Arguments... arguments) {
    show_call(*qp, arguments...);
    return Provider<Member>::call()(qp, arguments...);
  }
  static void show_call(const ibv_qp_ex& qp, Arguments... arguments) {
    Line line(verb);
    line.add(" qp_num=0x%x wr_id=0x%" PRIx64 " wr_flags=0x%x", qp.qp_base.qp_num, qp.wr_id, qp.wr_flags);
    [[maybe_unused]] std::uint64_t number = 0;  // a list follows its count
    [[maybe_unused]] const auto add = [&]<typename Argument>(Argument argument) {
      if constexpr (std::is_integral_v<Argument>) line.add(" 0x%" PRIx64, number = argument);
      if constexpr (std::is_same_v<Argument, const ibv_sge*>) line.add_buffers(argument, number);
      if constexpr (std::is_same_v<Argument, const ibv_data_buf*>) {
        for (const ibv_data_buf& buffer : std::span(argument, number))
          line.add(" [length=%zu]", buffer.length);
      }
    };
    (add(arguments), ...);
  }
  static inline constinit std::atomic<const char*> verb = nullptr;
};

}  // namespace

bool is_tracing() {
  static constinit std::atomic<int> known = -1;
  if (known < 0) known = std::getenv(host::kTraceVariable) != nullptr ? 1 : 0;
  return known == 1;
}

void trace_command(std::span<const char> command, ssize_t result) {
  const auto flagged = field_at<std::uint32_t>(command, 0);
  const std::uint32_t number = flagged & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;
  if (number == IB_USER_VERBS_CMD_POST_SEND) return;
  const auto from = [&](std::size_t offset) { return command.subspan(std::min(offset, command.size())); };
  const std::span<const char> body = from(sizeof(ib_uverbs_cmd_hdr));
  Line line(verb_of(number));
  add_arguments(line, number, body,
                from(sizeof(ib_uverbs_cmd_hdr) +
                     (number != flagged ? sizeof(ib_uverbs_ex_cmd_hdr) : sizeof(std::uint64_t))));
  if (result < 0) return line.add_result(static_cast<int>(-result));
  add_response(line, number, field_at<const std::uint32_t*>(body, 0));
}

void trace_data_path(ibv_context& context) {
  using Ops = ibv_context_ops;
  Provider<&Ops::post_send>::replace(context.ops, post_send);
  Provider<&Ops::post_recv>::replace(context.ops, post_receive<&Ops::post_recv>);
  Provider<&Ops::post_srq_recv>::replace(context.ops, post_receive<&Ops::post_srq_recv>);
  Provider<&Ops::poll_cq>::replace(context.ops, poll_cq);
}

void trace_data_path(ibv_qp_ex& qp) {
#define CNUAS_TRACE_STEP(member) Step<&ibv_qp_ex::member>::trace(qp, "ibv_" #member)
  CNUAS_TRACE_STEP(wr_send);
  CNUAS_TRACE_STEP(wr_send_imm);
  CNUAS_TRACE_STEP(wr_send_inv);
  CNUAS_TRACE_STEP(wr_rdma_write);
  CNUAS_TRACE_STEP(wr_rdma_write_imm);
  CNUAS_TRACE_STEP(wr_rdma_read);
  CNUAS_TRACE_STEP(wr_atomic_cmp_swp);
  CNUAS_TRACE_STEP(wr_atomic_fetch_add);
  CNUAS_TRACE_STEP(wr_bind_mw);
  CNUAS_TRACE_STEP(wr_local_inv);
  CNUAS_TRACE_STEP(wr_set_ud_addr);
  CNUAS_TRACE_STEP(wr_set_sge);
  CNUAS_TRACE_STEP(wr_set_sge_list);
  CNUAS_TRACE_STEP(wr_set_inline_data);
  CNUAS_TRACE_STEP(wr_set_inline_data_list);
  CNUAS_TRACE_STEP(wr_complete);
#undef CNUAS_TRACE_STEP
}

void trace_data_path(ibv_cq_ex& cq) {
  Provider<&ibv_cq_ex::start_poll>::replace(cq, poll_extended<&ibv_cq_ex::start_poll, ibv_poll_cq_attr*>);
  Provider<&ibv_cq_ex::next_poll>::replace(cq, poll_extended<&ibv_cq_ex::next_poll>);
}

}  // namespace cnuas::rdma::preload
