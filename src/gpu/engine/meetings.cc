// Ops at which lanes wait for one another and see one another's values: shuffles, votes, matches, reductions
// and the warp barrier. As PTX has it since Volta, the lanes need not come by the same instruction, but only
// by the same kind of instruction with the same member mask.
#include <bit>

#include "gpu/engine/handlers.h"
#include "gpu/engine/lanewise.h"
#include "gpu/engine/warp.h"

namespace cnuas::gpu {
namespace {

using handlers::Meeting;

// What the lanes bring.
struct Offers {
  const u32* members;
  const std::byte* values;
  const u32* sources;
};

Meeting meeting_of(const Op* op) { return std::bit_cast<Meeting>(op->immediate); }

Offers offers_at(const Op* op, const Lanes& lanes) {
  return {at<u32>(lanes, op->inputs[0]), at<std::byte>(lanes, op->inputs[1]), at<u32>(lanes, op->inputs[2])};
}

// A row of its own, since the result's register may be one of the inputs.
template <typename Compute>
Row row_of(Compute compute) {
  Row row;
  for (unsigned lane = 0; lane < kLanes; ++lane) row.lanes[lane] = compute(lane);
  return row;
}

void write_row(const Op* op, Lanes& lanes, LaneMask active, const Row& values) {
  Row& result = *at<Row>(lanes, op->result);
  if ((active | op->expendable) == kAllLanes) {
    result = values;
  } else {
    for_each_lane(active, [&](unsigned lane) { result.lanes[lane] = values.lanes[lane]; });
  }
}

Row vote(u32 how, LaneMask present, const Offers& offers) {
  const LaneMask votes = *reinterpret_cast<const LaneMask*>(offers.values);
  const LaneMask ayes = present & votes, noes = present & ~votes;
  if (how == handlers::kUniform) {
    return row_of([&](u32 lane) { return ayes & offers.members[lane] ? noes & offers.members[lane] : 0; });
  }
  const LaneMask counted = how == handlers::kAll ? noes : ayes;
  return row_of([&](u32 lane) { return counted & offers.members[lane]; });
}

Row match(bool needs_all, LaneMask present, const Offers& offers) {
  const auto* values = reinterpret_cast<const u64*>(offers.values);
  return row_of([&](u32 lane) {
    const LaneMask members = present & offers.members[lane];
    LaneMask same = 0;
    for_each_lane(members,
                  [&](unsigned other) { same |= values[other] == values[lane] ? kLaneBit[other] : 0; });
    return needs_all && same != members ? 0 : same;
  });
}

Row reduce(handlers::Combine how, LaneMask present, const Offers& offers) {
  const auto* values = reinterpret_cast<const u32*>(offers.values);
  LaneMask totalled = 0;
  u32 total = 0;
  return row_of([&](u32 lane) {
    const LaneMask members = present & offers.members[lane];
    if (members != 0 && std::exchange(totalled, members) != members) {
      total = values[std::countr_zero(members)];
      for_each_lane(members & (members - 1),
                    [&](unsigned other) { total = handlers::combine_words(how, total, values[other]); });
    }
    return total;
  });
}

[[gnu::always_inline]] inline Row exchange(Meeting meeting, LaneMask present, const Offers& offers) {
  if (meeting.kind == Meeting::kVote) return vote(meeting.mode, present, offers);
  if (meeting.kind == Meeting::kMatch) return match(meeting.mode != 0, present, offers);
  if (meeting.kind == Meeting::kReduce)
    return reduce(static_cast<handlers::Combine>(meeting.mode), present, offers);
  // CUDA leaves a value from an absent lane undefined, but many sums over a partial warp count on zero.
  return row_of([&](u32 lane) {
    const u32 source = offers.sources[lane] % kLanes;
    return reinterpret_cast<const u32*>(offers.values)[source] & -(present >> source & 1);
  });
}

// The offers of lanes that wait at several ops, or in several calls, side by side.
class Gathering {
 public:
  void add(const Offers& offers, Meeting::Kind kind, LaneMask lanes) {
    if (kind == Meeting::kVote) votes_ |= lanes & *reinterpret_cast<const LaneMask*>(offers.values);
    for_each_lane(lanes, [&](unsigned lane) {
      members_[lane] = offers.members[lane];
      if (kind == Meeting::kShuffle) sources_[lane] = offers.sources[lane];
      if (kind == Meeting::kMatch) longs_[lane] = reinterpret_cast<const u64*>(offers.values)[lane];
      if (kind == Meeting::kShuffle || kind == Meeting::kReduce)
        words_[lane] = reinterpret_cast<const u32*>(offers.values)[lane];
    });
  }

  Offers offers(Meeting::Kind kind) const {
    const void* values = words_.data();
    if (kind == Meeting::kVote) values = &votes_;
    if (kind == Meeting::kMatch) values = longs_.data();
    return {members_.data(), static_cast<const std::byte*>(values), sources_.data()};
  }

 private:
  std::array<u32, kLanes> members_{}, sources_{}, words_{};
  std::array<u64, kLanes> longs_{};
  LaneMask votes_ = 0;
};

}  // namespace

LaneMask Warp::members(const Op* op, LaneMask active) const {
  const u32* masks = at<u32>(*this, op->inputs[0]);
  LaneMask all = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) all |= (active & kLaneBit[lane]) != 0 ? masks[lane] : 0;
  return all & live;
}

LaneMask Warp::waiting_at(std::int64_t meeting, LaneMask mask) {
  LaneMask lanes = 0;
  for (const Group& group : std::span(groups.data(), group_count)) {
    if (group.state != State::kConverging || group.op->immediate != meeting) continue;
    enter(*group.frame);
    const u32* masks = at<u32>(*this, group.op->inputs[0]);
    for_each_lane(group.lanes, [&](unsigned lane) { lanes |= masks[lane] == mask ? kLaneBit[lane] : 0; });
  }
  return lanes;
}

void Warp::hold_meeting(const Op* op, LaneMask present) {
  const Meeting meeting = meeting_of(op);
  const std::span waiting(groups.data(), group_count);
  Gathering gathering;
  for (const Group& group : waiting) {
    if ((group.lanes & present) == 0) continue;
    enter(*group.frame);
    gathering.add(offers_at(group.op, *this), meeting.kind, group.lanes & present);
  }
  const bool has_result = meeting.kind != Meeting::kBarrier;
  const Row results = has_result ? exchange(meeting, present, gathering.offers(meeting.kind)) : Row{};
  for (Group& group : waiting) {
    if ((group.lanes & present) == 0) continue;
    enter(*group.frame);
    if (const LaneMask staying = group.lanes & ~present) set_aside(group.op, staying, State::kConverging);
    group.lanes &= present;
    if (has_result) write_row(group.op, *this, group.lanes, results);
    ++group.op;
    group.state = State::kReady;
  }
}

bool Warp::hold_meetings() {
  bool held = false;
  for (std::uint32_t index = 0; index < group_count; ++index) {
    const Group& group = groups[index];
    for (LaneMask left = group.lanes; left != 0 && group.state == State::kConverging;) {
      enter(*group.frame);
      const LaneMask mask = at<u32>(*this, group.op->inputs[0])[std::countr_zero(left)];
      // Lanes at one op that lack nobody go on whatever their masks, as they would have on arriving together.
      const bool is_whole = (members(group.op, group.lanes) & ~group.lanes) == 0;
      const LaneMask present = is_whole ? group.lanes : waiting_at(group.op->immediate, mask);
      left &= ~present;
      if ((mask & live & ~present) != 0) continue;
      hold_meeting(group.op, present);
      held = true;
    }
  }
  return held;
}

namespace handlers {

const Op* meet(const Op* op, Lanes& lanes, LaneMask active) {
  Warp& warp = warp_of(lanes);
  const bool is_whole_warp = active == warp.live;
  if (!is_whole_warp) {
    active |= warp.absorb(op, Warp::State::kConverging);
    if ((warp.members(op, active) & ~active) != 0) {
      warp.set_aside(op, active, Warp::State::kConverging);
      return nullptr;
    }
  }
  if (const Meeting meeting = meeting_of(op); meeting.kind != Meeting::kBarrier)
    write_row(op, lanes, active, exchange(meeting, active, offers_at(op, lanes)));
  if (is_whole_warp) return run_next(op, lanes, active);
  warp.set_aside(op + 1, active);
  return nullptr;
}

const Op* shuffle_source(const Op* op, Lanes& lanes, LaneMask active) {
  const u32* wanted = at<u32>(lanes, op->inputs[0]);
  const u32* controls = at<u32>(lanes, op->inputs[1]);
  const Row sources = row_of([&](u32 lane) {
    const u32 given = wanted[lane] % kLanes, segment = (controls[lane] >> 8) % kLanes;
    const auto bound = static_cast<s32>((lane & segment) | (controls[lane] % kLanes & ~segment));
    const auto source =
        static_cast<s32>(op->immediate == kUp          ? lane - given
                         : op->immediate == kDown      ? lane + given
                         : op->immediate == kButterfly ? lane ^ given
                                                       : (lane & segment) | (given & ~segment));
    return (op->immediate == kUp ? source >= bound : source <= bound) ? static_cast<u32>(source)
                                                                      : lane + kLanes;
  });
  write_row(op, lanes, active, sources);
  return run_next(op, lanes, active);
}

}  // namespace handlers
}  // namespace cnuas::gpu
