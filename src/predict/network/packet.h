// What travels on the links.
#pragma once

#include "predict/network/flow.h"
#include "predict/network/settings.h"

namespace cnuas::predict {

// A place in the order of a node's events: by time, then by phase, then by port.
class Moment {
 public:
  enum Phase : std::uint8_t { kStart, kData, kControl, kFrame };
  static constexpr int kTimeShift = kHopBits + 2;
  static constexpr Nanos kLatest = (Nanos{1} << (64 - kTimeShift)) - 1;

  Moment() = default;
  constexpr Moment(Nanos time, Phase phase, Hop hop)
      : word_(static_cast<std::uint64_t>(time) << kTimeShift | std::uint64_t{phase} << kHopBits | hop) {}

  constexpr Nanos time() const { return static_cast<Nanos>(word_ >> kTimeShift); }
  constexpr Phase phase() const { return static_cast<Phase>(word_ >> kHopBits & 3); }
  constexpr Hop hop() const { return word_ & ((1U << kHopBits) - 1); }
  constexpr std::uint64_t word() const { return word_; }
  constexpr Moment moved_to(Nanos time) const { return {time, phase(), hop()}; }
  constexpr Moment later_by(Nanos time) const {
    return of_word(word_ + (static_cast<std::uint64_t>(time) << kTimeShift));
  }
  // Only for a moment of the first phase.
  constexpr Moment in_phase_of(Moment other) const { return of_word(word_ | (other.word_ & 3U << kHopBits)); }
  // A port comes free after the data of that nanosecond has arrived, and before the rest does. So those that
  // come free before this time precede this moment.
  constexpr Nanos ports_free_before() const {
    return static_cast<Nanos>((word_ + (std::uint64_t{kControl} << kHopBits)) >> kTimeShift);
  }

  constexpr bool operator<(Moment other) const { return word_ < other.word_; }
  void archive(Archive& archive) { archive(word_); }

 private:
  static constexpr Moment of_word(std::uint64_t word) {
    Moment moment{};
    moment.word_ = word;
    return moment;
  }

  std::uint64_t word_;
};

struct alignas(32) Packet {
  // A flow's start is no packet, but it takes its place among them.
  enum class Kind : std::uint8_t { kData, kAck, kNack, kPause, kResume, kFlowStart };
  static constexpr std::uint8_t kCongested = 1;  // an ECN mark on data, and its echo on an ACK or NACK
  static constexpr std::uint8_t kNeedsNoAck = 2;
  static constexpr std::uint8_t kTrimmed = 4;
  static constexpr std::uint8_t kCarriesTelemetry = 8;

  Moment when;  // of its arrival, which on a link is still to come, and in a queue is past
  Route route;
  FlowId flow;
  std::uint32_t sequence;  // in an ACK or NACK, the first that has not arrived
  std::uint32_t note;      // the transport's own; in a regular flow, it depends on neither time nor sequence
  std::uint16_t bytes;     // on the wire
  std::uint8_t flags;
  Kind kind : 4;
  std::uint8_t traffic_class : 4;

  bool belongs_to_a_flow() const { return kind != Kind::kPause && kind != Kind::kResume; }
  void archive(Archive& archive) {
    Kind its_kind = kind;
    std::uint8_t its_class = traffic_class;
    archive(when, route, flow, sequence, note, bytes, flags, its_kind, its_class);
    kind = its_kind;
    traffic_class = its_class & kMaxTrafficClass;
  }
};
static_assert(sizeof(Packet) == 32);

}  // namespace cnuas::predict
