#include "lab/why/advice.h"

namespace cnuas::lab {

// A switch, long as it is, so that the compiler names any cause that has no advice.
// NOLINTNEXTLINE(readability-function-size)
Advice advice_for(rdma::Cause cause) {
  using rdma::Cause;
  switch (cause) {
    case Cause::kOther: break;
    case Cause::kBadKey:
      return {"bad_key",
              "Use the lkey or rkey of a region that is still registered, in the protection domain of the "
              "queue pair that touches it."};
    case Cause::kBadRange:
      return {"bad_range",
              "Keep the address and length inside the region. An address is a pointer in the region's owner, "
              "not an offset."};
    case Cause::kMissingAccess:
      return {"missing_access",
              "Add the flag where it is missing. Remote access needs it both in ibv_reg_mr and in the "
              "responder's qp_access_flags."};
    case Cause::kUnmappedMemory:
      return {"unmapped_memory", "Keep the buffer mapped until its region is deregistered."};
    case Cause::kNoReceive:
      return {"no_receive", "Post receives before the peer sends, and post another for each that completes."};
    case Cause::kReceiveTooSmall:
      return {"receive_too_small", "Post receives that hold the longest message; on UD, with 40 bytes more."};
    case Cause::kUnequalMtu:
      return {"unequal_mtu", "Give both ends the same path_mtu when they move to RTR."};
    case Cause::kTooManyReads:
      return {"too_many_reads",
              "Keep the requester's max_rd_atomic at or below the responder's max_dest_rd_atomic."};
    case Cause::kBadRequest:
      return {"bad_request",
              "Correct the work request; ibv_post_send(3) lists what each type of queue pair takes."};
    case Cause::kWrongQKey:
      return {"wrong_qkey", "Set the sender's remote_qkey to the qkey that the receiver was given in INIT."};
    case Cause::kCqOverflow:
      return {"cq_overflow",
              "Poll the completion queue sooner, or make it as large as all the queues that use it."};
    case Cause::kFlushed:
      return {"flushed", "Wait for outstanding sends to complete before disconnecting, and post none after."};
    case Cause::kMissingAttribute:
      return {"missing_attribute", "Fill those fields of ibv_qp_attr in, and add their bits to attr_mask."};
    case Cause::kWrongState:
      return {"wrong_state",
              "Move the queue pair through RESET, INIT, RTR and RTS, in that order, and check each result."};
    case Cause::kBadArgument:
      return {"bad_argument", "Correct that argument. `ibv_devinfo -v` shows the adapter's limits and GIDs."};
    case Cause::kLimitReached:
      return {"limit_reached",
              "Destroy what is no longer needed, or raise the limit under [limits] in the lab file."};
    case Cause::kStillInUse: return {"still_in_use", "Destroy objects in the reverse order of their making."};
    case Cause::kUnsupported:
      return {"unsupported",
              "The adapter lacks this feature. That is harmless if the program was only trying for it."};
    case Cause::kNotPermitted:
      return {"not_permitted",
              "Use a value that is open to every user. Linux keeps this one for privileged ones."};
    case Cause::kConnectionRefused:
      return {
          "connection_refused",
          "Start the server first, on that address and port; `cnuas wait BLADE` returns once it listens."};
    case Cause::kRnrStall:
      return {"rnr_stall",
              "Post receives before the peer sends. To make a late one cost less, give the receiver a "
              "min_rnr_timer "
              "of 12 (0.64 ms) with ibv_modify_qp; rdma_cm leaves it at 0, which is the longest."};
    case Cause::kEndlessRnr:
      return {
          "endless_rnr",
          "Post a receive at the peer. With an rnr_retry below 7 the send would fail instead of waiting."};
    case Cause::kUnarmedCq:
      return {"unarmed_cq",
              "Call ibv_req_notify_cq, then poll until the queue is empty, and only then sleep; do so again "
              "after every event."};
    case Cause::kFullSendQueue:
      return {"full_send_queue",
              "Set IBV_SEND_SIGNALED on at least one request in every max_send_wr and poll its completion, "
              "or set sq_sig_all."};
    case Cause::kNoAnswer:
      return {"no_answer",
              "Look for drops on the way with `cnuas switch counters SWITCH`. If a link was down for a time, "
              "or the peer was late, raise timeout or retry_cnt."};
    case Cause::kRefusedByPeer:
      return {"refused_by_peer", "The reason is known at the other end; look at its entries."};
    case Cause::kWrongGid:
      return {"wrong_gid",
              "Give the GID that ibv_query_gid returns at the peer, and use the same GID index at both ends; "
              "`cnuas addr BLADE --json` lists them."};
    case Cause::kWrongLid:
      return {"wrong_lid", "Set ah_attr.dlid to the LID that ibv_query_port returns at the peer."};
    case Cause::kWrongQpNumber:
      return {"wrong_qp_number",
              "Send to the qp_num of the peer's queue pair; `cnuas nic BLADE` lists them."};
    case Cause::kWrongQpType: return {"wrong_qp_type", "Create both queue pairs with the same qp_type."};
    case Cause::kWrongPsn: return {"wrong_psn", "Each end's rq_psn must be the other end's sq_psn."};
    case Cause::kWrongPKey:
      return {
          "wrong_pkey",
          "Choose a pkey_index at each end for the same partition, of which at least one is a full member."};
    case Cause::kPeerNotReady:
      return {"peer_not_ready",
              "Have the receiver move to RTR and say so, as over the socket that carried the addresses, "
              "before anything is sent."};
    case Cause::kPeerFailed: return {"peer_failed", "Fix that failure first; this one follows from it."};
    case Cause::kPeerGone:
      return {
          "peer_gone",
          "Find out why the peer ended. If it had finished, have it wait until this end's last completion."};
    case Cause::kLinkDown:
      return {"link_down", "Bring the link up; `cnuas switch ports SWITCH` shows each one."};
    case Cause::kCongestion:
      return {"congestion",
              "See `cnuas switch queues SWITCH`. Turn PFC or DCQCN on with `cnuas switch dcb`, or raise the "
              "queue pair's timeout."};
    case Cause::kInjectedFault:
      return {"injected_fault",
              "It was asked for; `cnuas fault list` shows the faults, and `cnuas fault clear` removes them."};
  }
  return {"other", ""};
}

}  // namespace cnuas::lab
