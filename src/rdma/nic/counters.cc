#include "rdma/nic/counters.h"

namespace cnuas::rdma {
namespace {

struct Description {
  std::string_view name;
  std::string_view meaning;
};

// In the order of NicCounter.
constexpr Description kDescriptions[] = {
    {"tx_frames", "frames sent"},
    {"tx_bytes", "bytes sent"},
    {"rx_frames", "frames received"},
    {"rx_bytes", "bytes received"},
    {"loopback_frames", "frames that the adapter sent to itself"},
    {"retransmitted_packets", "request packets sent again"},
    {"ack_timeouts", "waits for an acknowledgement that ran out"},
    {"duplicate_requests", "request packets that had been executed already"},
    {"out_of_sequence_requests", "request packets that came after a gap"},
    {"sequence_naks_received", "times that a peer reported a gap"},
    {"implied_naks", "times that a READ or atomic response was found to be lost"},
    {"rnr_naks_sent", "requests refused for now because no receive was posted"},
    {"rnr_naks_received", "times that a peer had no receive posted"},
    {"failed_completions", "work requests that failed"},
    {"flushed_completions", "work requests flushed after an error"},
    {"pauses_received", "PFC frames received, to pause a priority or to let it resume"},
    {"ecn_marks_received", "packets that had met congestion on their way here"},
    {"cnps_sent", "congestion notifications sent for those"},
    {"cnps_received", "times that a peer reported congestion"},
    {"drop_link_down", "not sent because the link was down"},
    {"drop_port_not_active", "the subnet manager had not made the port active"},
    {"drop_paused", "not sent because its priority was paused, and too much else was waiting"},
    {"drop_malformed", "headers or lengths made no sense"},
    {"drop_bad_icrc", "the invariant CRC was wrong"},
    {"drop_bad_vcrc", "the variant CRC was wrong"},
    {"drop_not_for_us", "addressed to another adapter, or to a group that no queue pair here has joined"},
    {"drop_not_rdma", "Ethernet traffic that nothing here takes"},
    {"drop_unknown_qp", "addressed to a queue pair that does not exist"},
    {"drop_qp_not_ready", "the queue pair was not yet in RTR, or was in error"},
    {"drop_wrong_transport", "the opcode was for another type of queue pair"},
    {"drop_wrong_peer", "the sender was not the one that the queue pair is connected to"},
    {"drop_bad_pkey", "the partition key did not match"},
    {"drop_bad_qkey", "the Q_Key did not match"},
    {"drop_bad_management", "a management datagram with a wrong route, class or M_Key, or that was not read"},
    {"drop_no_receive", "no receive was posted for an unreliable message"},
    {"drop_broken_message", "part of an unreliable message was lost or had the wrong length"},
    {"drop_stale_response", "a response to nothing that was outstanding"},
    {"drop_remote_access", "an unreliable WRITE or a repeated READ named memory that it may not touch"},
};
static_assert(std::size(kDescriptions) == kNicCounterCount);

}  // namespace

std::string_view name_of(NicCounter counter) { return kDescriptions[static_cast<std::size_t>(counter)].name; }

std::string_view meaning_of(NicCounter counter) {
  return kDescriptions[static_cast<std::size_t>(counter)].meaning;
}

}  // namespace cnuas::rdma
