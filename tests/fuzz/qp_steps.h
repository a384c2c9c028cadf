#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace cnuas::fuzz {

// The attributes that ibv_modify_qp needs to take a queue pair one step towards RTS, or to another state.
inline std::uint32_t mask_for(unsigned type, unsigned state) {
  const auto by_type = [&](int datagram, int connected, int reliable) {
    return IBV_QP_STATE | (type == IBV_QPT_UD ? datagram : connected) | (type == IBV_QPT_RC ? reliable : 0);
  };
  switch (state) {
    case IBV_QPS_INIT: return IBV_QP_PKEY_INDEX | IBV_QP_PORT | by_type(IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0);
    case IBV_QPS_RTR:
      return by_type(0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    case IBV_QPS_RTS:
      return IBV_QP_SQ_PSN |
             by_type(0, 0, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
    default: return IBV_QP_STATE;
  }
}

}  // namespace cnuas::fuzz
