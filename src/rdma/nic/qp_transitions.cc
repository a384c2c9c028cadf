#include "rdma/nic/qp_transitions.h"

#include <algorithm>
#include <string>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma {
namespace {

// The masks are for RC, with the Q_Key added; attributes_of() takes away what another type does not have.
struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  std::uint32_t needed;
  std::uint32_t allowed;
};

constexpr std::uint32_t kAtInit = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY;
constexpr std::uint32_t kToReceive = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr std::uint32_t kRetries =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr std::uint32_t kWhileRunning =
    IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MIG_STATE | IBV_QP_QKEY;

constexpr Transition kTransitions[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, kAtInit, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, kAtInit},
    {IBV_QPS_INIT, IBV_QPS_RTR, kToReceive,
     IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | kRetries, IBV_QP_CUR_STATE | kWhileRunning},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | kWhileRunning},
    {IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
    {IBV_QPS_SQD, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | kWhileRunning},
    {IBV_QPS_SQD, IBV_QPS_SQD, 0, kAtInit | kRetries | kWhileRunning | IBV_QP_AV | IBV_QP_MAX_DEST_RD_ATOMIC},
    {IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY},
};

std::uint32_t attributes_of(ibv_qp_type type) {
  constexpr std::uint32_t kReliableOnly = kRetries | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  if (type == IBV_QPT_UD) {
    return IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY |
           IBV_QP_SQ_PSN;
  }
  return ~(IBV_QP_QKEY | (type == IBV_QPT_UC ? kReliableOnly : 0));
}

std::string names_in(std::uint32_t mask) {
  // By bit number.
  constexpr std::string_view kNames[] = {"STATE",
                                         "CUR_STATE",
                                         "EN_SQD_ASYNC_NOTIFY",
                                         "ACCESS_FLAGS",
                                         "PKEY_INDEX",
                                         "PORT",
                                         "QKEY",
                                         "AV",
                                         "PATH_MTU",
                                         "TIMEOUT",
                                         "RETRY_CNT",
                                         "RNR_RETRY",
                                         "RQ_PSN",
                                         "MAX_QP_RD_ATOMIC",
                                         "ALT_PATH",
                                         "MIN_RNR_TIMER",
                                         "SQ_PSN",
                                         "MAX_DEST_RD_ATOMIC",
                                         "PATH_MIG_STATE",
                                         "CAP",
                                         "DEST_QPN"};
  std::string names;
  for (std::size_t bit = 0; bit < 32; ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    names += names.empty() ? "" : ", ";
    names += bit < std::size(kNames) ? fmt::format("IBV_QP_{}", kNames[bit]) : fmt::format("bit {}", bit);
  }
  return names;
}

}  // namespace

std::string_view name_of(ibv_qp_state state) {
  constexpr std::string_view kNames[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return state <= IBV_QPS_ERR ? kNames[state] : "an unknown state";
}

void check_transition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to, std::uint32_t mask) {
  if (const std::uint32_t unsupported = mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)) {
    throw VerbError(EOPNOTSUPP, "{} is not supported", names_in(unsupported));
  }
  Transition rule{from, to, 0, 0};
  if (to != IBV_QPS_RESET && (to != IBV_QPS_ERR || from == IBV_QPS_RESET)) {
    const auto* found = std::ranges::find_if(kTransitions, [&](const Transition& candidate) {
      return candidate.from == from && candidate.to == to;
    });
    if (found == std::end(kTransitions)) {
      throw VerbError(EINVAL, {Cause::kWrongState, fmt::format("a queue pair cannot go from {} to {}",
                                                               name_of(from), name_of(to))});
    }
    rule = *found;
  }
  if (from == IBV_QPS_SQD && type != IBV_QPT_RC) rule.allowed &= ~IBV_QP_PORT;
  if (const std::uint32_t missing = rule.needed & attributes_of(type) & ~mask) {
    throw VerbError(EINVAL,
                    {Cause::kMissingAttribute, fmt::format("going from {} to {} also needs {}", name_of(from),
                                                           name_of(to), names_in(missing))});
  }
  if (const std::uint32_t extra =
          mask & ~(((rule.needed | rule.allowed) & attributes_of(type)) | IBV_QP_STATE)) {
    throw VerbError(EINVAL, "going from {} to {} does not take {}", name_of(from), name_of(to),
                    names_in(extra));
  }
}

void copy_attributes(const ibv_qp_attr& from, std::uint32_t mask, ibv_qp_attr& to) {
  const auto copy = [&](ibv_qp_attr_mask bit, auto ibv_qp_attr::*field) {
    if ((mask & bit) != 0) to.*field = from.*field;
  };
  copy(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  copy(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index);
  copy(IBV_QP_PORT, &ibv_qp_attr::port_num);
  copy(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  copy(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  copy(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  copy(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  copy(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  copy(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  copy(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  copy(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  copy(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  copy(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  copy(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  copy(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  // Adapters keep only as many bits as the wire has.
  to.dest_qp_num &= 0xFF'FFFF;
  to.retry_cnt &= 7;
  to.rnr_retry &= 7;
  to.min_rnr_timer &= 31;
}

}  // namespace cnuas::rdma
