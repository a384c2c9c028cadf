#include "rdma/switch/counters.h"

#include <numeric>

namespace cnuas::rdma {
namespace {

struct Description {
  std::string_view name;
  std::string_view meaning;
};

// In the order of the enumeration.
constexpr Description kDescriptions[] = {
    {"rx_frames", "frames received"},
    {"rx_bytes", "bytes received"},
    {"tx_frames", "frames sent"},
    {"tx_bytes", "bytes sent"},
    {"flooded_frames", "frames received for a group or an unknown address, and sent to every port"},
    {"mirrored_frames", "frames copied to the console port"},
    {"link_downed", "times that the link went down"},
    {"credit_waits", "InfiniBand frames that waited here until the peer had room"},
    {"pauses_sent", "PFC frames sent, to pause the peer or to let it resume"},
    {"pauses_received", "PFC frames received"},
    {"ecn_marked", "frames marked as having met congestion here"},
    {"drop_malformed", "too short for its headers, or not as long as they say"},
    {"drop_oversized", "longer than the largest frame"},
    {"drop_wrong_link_layer", "InfiniBand on an Ethernet-only port"},
    {"drop_bad_source", "the source address is a group or zero"},
    {"drop_link_local", "for 01:80:c2:00:00:0x, which no bridge forwards"},
    {"drop_not_in_vlan", "the port is not in the frame's VLAN"},
    {"drop_blocked", "the port is blocked, to break a loop or because it mirrors others"},
    {"drop_same_port", "the destination lies behind the port on which the frame came"},
    {"drop_bad_vcrc", "the VCRC is wrong"},
    {"drop_port_not_active", "no subnet manager has made this port active"},
    {"drop_no_route", "the forwarding table has no port for the destination LID"},
    {"drop_looping", "the forwarding tables send it round in circles"},
    {"drop_bad_pkey_in", "its P_Key is not in the table of the port on which it came"},
    {"drop_bad_management", "a management packet that the switch cannot answer or pass on"},
    {"drop_link_down", "it should have left here, but the link is down"},
    {"drop_exit_not_active", "it should have left here, but no subnet manager has made the port active"},
    {"drop_bad_pkey_out", "it should have left here, but its P_Key is not in the port's table"},
    {"drop_no_lane", "it should have left here, but its service level is mapped to VL 15"},
    {"drop_lifetime", "it waited here too long for the peer to have room"},
    {"drop_queue_full", "it should have left here, but the queue for its priority is full"},
    {"drop_no_headroom", "it should have left here, but its sender has gone on sending though paused"},
    {"drop_client_stalled", "the client on this port's socket is not reading"},
};
static_assert(std::size(kDescriptions) == kSwitchCounterCount);

}  // namespace

std::string_view name_of(SwitchCounter counter) {
  return kDescriptions[static_cast<std::size_t>(counter)].name;
}

std::string_view meaning_of(SwitchCounter counter) {
  return kDescriptions[static_cast<std::size_t>(counter)].meaning;
}

std::uint64_t SwitchCounters::drops() const {
  return std::accumulate(values_.begin() + static_cast<int>(SwitchCounter::kDropMalformed), values_.end(),
                         std::uint64_t{0});
}

}  // namespace cnuas::rdma
