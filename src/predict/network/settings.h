// Everything about the network that is not its shape.
#pragma once

#include <map>
#include <vector>

#include "predict/network/chance.h"
#include "predict/network/nccl_settings.h"
#include "predict/network/topology.h"

namespace cnuas::predict {

inline constexpr std::uint32_t kHeaderBytes = 52;
inline constexpr std::uint32_t kPfcFrameBytes = 43;
inline constexpr std::uint32_t kMinPayloadBytes = 64;
inline constexpr std::uint32_t kMaxPayloadBytes = 65'000;
inline constexpr std::int64_t kMaxMessagePackets = 4'000'000'000;  // packets are numbered in 32 bits
inline constexpr std::int64_t kMaxBufferBytes = std::int64_t{4095} << 20;

// The defaults here and below are the values of the SimAI.conf that SimAI ships.
struct DcqcnSettings {
  bool enabled = true;
  BitRate max_rate = kMaxRate;      // the link's rate, where that is lower
  BitRate initial_rate = kMaxRate;  // likewise
  BitRate min_rate = BitRate::mbps(100);
  BitRate additive_increase = BitRate::mbps(50);
  BitRate hyper_increase = BitRate::mbps(100);
  Fraction gain{1.0 / 256};
  Duration alpha_interval = 1us;
  Duration decrease_interval = 4us;
  Duration increase_interval = 900us;
  Duration cnp_interval{};  // the least time between two congestion flags on one flow's ACKs
  std::uint32_t fast_recovery_times = 1;
  bool clamp_target_rate = false;

  bool operator==(const DcqcnSettings&) const = default;
};

inline constexpr double kLeastTargetLoad = 0.01;

struct HpccSettings {
  Fraction target_load{0.95};
  BitRate additive_increase = BitRate::mbps(50);
  BitRate min_rate = BitRate::mbps(100);
  std::uint32_t max_stage = 0;  // round trips of additive increase before the rate is multiplied up
  bool fast_react = true;       // to every answer, and not only once a round trip

  bool operator==(const HpccSettings&) const = default;
};

// NCCL's defaults: NCCL_IB_TIMEOUT is 20, which means 4.096 us times 2^20, and NCCL_IB_RETRY_CNT is 7.
inline constexpr Nanos kNcclTimeout = Nanos{4096} << 20;
inline constexpr int kNcclAttempts = 1 + 7;

// The two halves of a transport. Each has a file in transport/, and transport/transport.h chooses.
enum class Recovery : std::uint8_t { kGoBackN, kOutOfOrder, kSelectiveRepeat };
enum class RateControl : std::uint8_t { kDcqcn, kHpcc, kNscc };

enum class Routing : std::uint8_t { kEcmp, kSpray, kAdaptive };
inline const std::vector<std::string_view> kRoutingNames = {"ecmp", "spray", "adaptive"};
inline constexpr std::uint8_t kMaxTrafficClass = 7;
inline constexpr std::uint32_t kMaxQueuePairs = 128;  // NCCL's limit

// How a queue pair behaves.
struct Transport {
  Recovery recovery = Recovery::kGoBackN;
  RateControl rate_control = RateControl::kDcqcn;
  // A port sends from its highest class that has something to send and is not paused.
  std::uint8_t traffic_class = 0;
  std::uint8_t ack_class = 0;
  std::uint32_t payload_bytes = 9000;
  std::uint32_t header_bytes = kHeaderBytes;
  std::uint32_t ack_bytes = 60;
  std::uint32_t ack_every_packets = 1;
  // 0 for no window. Unset, it is the path's BDP, or by SimAI's rules the fabric's largest.
  std::optional<std::int64_t> window_bytes;
  bool variable_window = true;
  bool paced = true;
  // SimAI takes a message as sent at its first packet of 61 to 8,999 bytes, instead of at its last packet.
  bool sent_by_size = false;
  Duration retransmit_timeout{};  // 0 for none
  bool patient_as_nccl = false;   // set by the network; otherwise it gives up after a count of timeouts
  Duration nack_interval = 500us;
  DcqcnSettings dcqcn;
  HpccSettings hpcc;
  Duration base_round_trip{};  // the fabric's longest without queues; for HPCC and NSCC
  Duration nscc_target_delay{};

  bool operator==(const Transport&) const = default;
  // Whether its flows have an Extension.
  bool is_extended() const {
    return (recovery == Recovery::kSelectiveRepeat) | (rate_control != RateControl::kDcqcn);
  }
  std::uint32_t packet_bytes() const { return payload_bytes + header_bytes; }
  std::int64_t packets_in(std::int64_t bytes) const { return (bytes + payload_bytes - 1) / payload_bytes; }
  std::uint32_t last_payload(std::int64_t bytes) const {
    return static_cast<std::uint32_t>((bytes - 1) % payload_bytes + 1);
  }
  // The count of packets after which SimAI sees a message as sent, or 0 if it never does.
  std::int64_t packets_until_simai_sees_sent(std::int64_t bytes) const;
};

struct EcnRamp {
  std::int64_t kmin_bytes = 0;
  std::int64_t kmax_bytes = 0;
  double pmax = 0;
};

// The ramp that SimAI ships for the nearest rate at or below this one.
EcnRamp usual_ramp(BitRate rate);

struct LinkFailure {
  // Routes avoid a link that has failed. One that flaps is not away long enough for that.
  enum class Kind : std::uint8_t { kForGood, kGoesAway, kComesBack };

  Duration time{};
  std::uint32_t link = 0;
  Kind kind = Kind::kForGood;
};

struct Trimming {
  Duration queue_time{};  // a port trims when it has this much to send; 0 for no trimming
  std::uint8_t header_class = 0;
};

struct NetworkSettings {
  static constexpr Duration kUsualSendLatency = 3us;

  std::uint64_t seed = 1;
  Duration send_latency = kUsualSendLatency;
  std::int64_t buffer_bytes = 32 << 20;
  Routing routing = Routing::kEcmp;
  std::uint32_t queue_pairs = 1;  // that a message between two servers is split over
  bool pfc = true;
  bool acks_ignore_pause = false;
  bool telemetry = false;  // whether switches add HPCC's reports to packets
  Trimming trimming;
  std::map<BitRate, EcnRamp> ecn_by_rate;            // a port whose rate is absent marks nothing
  std::map<BitRate, std::int64_t> headroom_by_rate;  // replaces what `headroom` would derive
  std::vector<Transport> transports{Transport{}};
  std::vector<LinkFailure> failures;
  // Set under the fidelity `nccl`. Without it the network keeps to SimAI's rules.
  std::optional<NcclSettings> nccl;

  void follow_nccl(const NcclSettings& settings, Topology& topology);
  std::uint32_t largest_payload() const;
  std::uint32_t largest_header() const;
  std::int64_t trimmed_above(BitRate rate) const;  // bytes in a queue
  std::uint32_t traffic_classes() const;
  // What a port can still receive once it has asked for a pause: the larger of SimAI's figure and
  // a round trip's bytes with a packet in progress at each end.
  std::int64_t headroom(const Link& link) const;
};

std::int64_t bytes_in(Duration time, BitRate rate);

// SimAI's shared-buffer arithmetic.
inline constexpr std::int64_t kPortReserveBytes = 4096;
inline constexpr std::int64_t kResumeOffsetBytes = 3072;
std::int64_t simai_headroom(const Link& link);
// What is left to share once each port has its reserve and headroom; negative if the buffer is too small.
std::int64_t shared_pool_bytes(const Topology& topology, const std::vector<PortId>& ports,
                               std::int64_t buffer);
// A port may use the free part of the pool shifted right by this.
int threshold_shift(const Topology& topology, BitRate rate);

}  // namespace cnuas::predict
