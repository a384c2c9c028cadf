// Reductions and gathers in the switch. It holds each member's frame until all have come, and then combines
// them in the order of their indices, so that the result does not depend on who was first.
#include "gpu/link/arithmetic.h"
#include "gpu/link/switch.h"

namespace cnuas::gpu::link {
namespace {

constexpr std::size_t kDataOffset = kHeaderBytes + Contribution::kBytes;
// This bounds the work that one frame can cause.
constexpr std::size_t kMaxMembers = 256;

bool is_sound(FrameType type, const Contribution& terms, std::size_t bytes) {
  if (terms.index >= terms.members || terms.members > kMaxMembers) return false;
  if (type == FrameType::kGather) return kDataOffset + bytes * terms.members <= kMaxFrameBytes;
  const std::size_t element = size_of(terms.element);
  return element != 0 && bytes % element == 0 && terms.reduction <= Reduction::kMin;
}

Packet result_for(GpuId member, FrameType type, const Contribution& terms, std::size_t data_bytes) {
  return Packet::make(header_of(type, kTheSwitch, member, Contribution::kBytes + data_bytes).bytes(),
                      terms.fields().bytes(), data_bytes);
}

}  // namespace

void Switch::contribute(Lane& from, const Frame& frame, const Packet& packet) {
  FieldReader fields(frame.payload);
  const Contribution terms = Contribution::read(fields);
  const std::size_t bytes = fields.rest().size();
  const Gathering::Part part{&from, frame.source, packet};
  if (!fields.whole() || !is_sound(frame.type, terms, bytes))
    return refuse(from, part, frame.type, terms, Contribution::Outcome::kMalformed);

  const auto place =
      gatherings_.try_emplace({terms.group, terms.sequence}, Gathering{frame.type, terms, bytes}).first;
  Gathering& gathering = place->second;
  const bool agrees = frame.type == gathering.type && bytes == gathering.data_bytes &&
                      terms.members == gathering.terms.members && terms.element == gathering.terms.element &&
                      terms.reduction == gathering.terms.reduction;
  if (agrees && gathering.parts.emplace(terms.index, part).second) {
    ++from.contributions_;
    if (gathering.parts.size() < terms.members) return from.on_change_();
    complete(from, gathering);
  } else {
    refuse(from, part, frame.type, terms, Contribution::Outcome::kDisagreement);
    for (const auto& [index, other] : gathering.parts)
      refuse(from, other, gathering.type, gathering.terms, Contribution::Outcome::kDisagreement);
  }
  dissolve(gathering);
  gatherings_.erase(place);
}

void Switch::complete(Lane& last, Gathering& gathering) {
  const std::size_t each = gathering.data_bytes;
  const bool gathers = gathering.type == FrameType::kGather;
  Contribution terms = gathering.terms;
  terms.index = 0;
  terms.outcome = Contribution::Outcome::kDone;
  // One result serves all the members, so it is addressed to all.
  const Packet result = result_for(kBroadcast, gathering.type, terms, gathers ? each * terms.members : each);
  std::uint8_t* const total = result.memory.get() + kDataOffset;
  const std::uint8_t* so_far = nullptr;
  for (const auto& [index, part] : gathering.parts) {
    const std::uint8_t* data = part.packet.memory.get() + kDataOffset;
    if (gathers || terms.members == 1) {
      std::copy_n(data, each, total + index * each);
    } else if (index != 0) {
      combine(terms.element, terms.reduction, total, so_far, data, each);
    }
    so_far = index == 0 ? data : total;
    count(*part.lane, Counter::kOffloadedBytes, each);
  }
  for (const auto& [index, part] : gathering.parts) deliver(last, *part.lane, result);
}

void Switch::refuse(Lane& from, const Gathering::Part& part, FrameType type, Contribution terms,
                    Contribution::Outcome why) {
  count(*part.lane, Counter::kDropBadCollective);
  terms.outcome = why;
  deliver(from, *part.lane, result_for(part.source, type, terms, 0));
}

void Switch::dissolve(const Gathering& gathering) {
  for (const auto& [index, part] : gathering.parts) {
    if (part.lane->contributions_-- == kMaxContributions) part.lane->on_change_();
  }
}

void Switch::abandon_gatherings_of(const Lane& lane) {
  if (lane.contributions_ == 0) return;
  std::erase_if(gatherings_, [&](const auto& entry) {
    const auto& parts = entry.second.parts;
    if (std::none_of(parts.begin(), parts.end(), [&](const auto& part) { return part.second.lane == &lane; }))
      return false;
    for (const auto& [index, part] : parts) count(*part.lane, Counter::kDropBadCollective);
    dissolve(entry.second);
    return true;
  });
}

}  // namespace cnuas::gpu::link
