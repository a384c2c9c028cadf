// The libibverbs function behind each uverbs command. The shim uses this too, so it needs no library.
#pragma once

#include <rdma/ib_user_verbs.h>

#include <cstdint>

namespace cnuas::rdma {

struct VerbName {
  std::uint32_t command;
  const char* name;
};

inline constexpr VerbName kVerbNames[] = {
    {IB_USER_VERBS_CMD_GET_CONTEXT, "ibv_open_device"},
    {IB_USER_VERBS_CMD_QUERY_DEVICE, "ibv_query_device"},
    {IB_USER_VERBS_CMD_QUERY_PORT, "ibv_query_port"},
    {IB_USER_VERBS_CMD_ALLOC_PD, "ibv_alloc_pd"},
    {IB_USER_VERBS_CMD_DEALLOC_PD, "ibv_dealloc_pd"},
    {IB_USER_VERBS_CMD_REG_MR, "ibv_reg_mr"},
    {IB_USER_VERBS_CMD_DEREG_MR, "ibv_dereg_mr"},
    {IB_USER_VERBS_CMD_ALLOC_MW, "ibv_alloc_mw"},
    {IB_USER_VERBS_CMD_DEALLOC_MW, "ibv_dealloc_mw"},
    {IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, "ibv_create_comp_channel"},
    {IB_USER_VERBS_CMD_CREATE_CQ, "ibv_create_cq"},
    {IB_USER_VERBS_CMD_RESIZE_CQ, "ibv_resize_cq"},
    {IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, "ibv_req_notify_cq"},
    {IB_USER_VERBS_CMD_DESTROY_CQ, "ibv_destroy_cq"},
    {IB_USER_VERBS_CMD_CREATE_SRQ, "ibv_create_srq"},
    {IB_USER_VERBS_CMD_MODIFY_SRQ, "ibv_modify_srq"},
    {IB_USER_VERBS_CMD_QUERY_SRQ, "ibv_query_srq"},
    {IB_USER_VERBS_CMD_DESTROY_SRQ, "ibv_destroy_srq"},
    {IB_USER_VERBS_CMD_CREATE_AH, "ibv_create_ah"},
    {IB_USER_VERBS_CMD_DESTROY_AH, "ibv_destroy_ah"},
    {IB_USER_VERBS_CMD_CREATE_QP, "ibv_create_qp"},
    {IB_USER_VERBS_CMD_MODIFY_QP, "ibv_modify_qp"},
    {IB_USER_VERBS_CMD_QUERY_QP, "ibv_query_qp"},
    {IB_USER_VERBS_CMD_DESTROY_QP, "ibv_destroy_qp"},
    {IB_USER_VERBS_CMD_POST_SEND, "ibv_post_send"},
    {IB_USER_VERBS_CMD_ATTACH_MCAST, "ibv_attach_mcast"},
    {IB_USER_VERBS_CMD_DETACH_MCAST, "ibv_detach_mcast"},
};

inline constexpr char kUnknownVerb[] = "a verb";

// An extended command has the number of its original form.
constexpr const char* verb_of(std::uint32_t command) {
  for (const VerbName& verb : kVerbNames) {
    if (verb.command == (command & ~IB_USER_VERBS_CMD_FLAG_EXTENDED)) return verb.name;
  }
  return kUnknownVerb;
}

}  // namespace cnuas::rdma
