// CnuasLink's frames, and the payloads that the switch itself reads. docs/link.md has every layout.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "base/bytes.h"

namespace cnuas::gpu::link {

using GpuId = std::uint16_t;

inline constexpr std::uint16_t kMagic = 0x484C;
inline constexpr std::uint8_t kVersion = 1;
inline constexpr std::size_t kHeaderBytes = 12;
inline constexpr std::size_t kMaxFrameBytes = 65536;
inline constexpr std::size_t kMaxPayloadBytes = kMaxFrameBytes - kHeaderBytes;
// The data that we put in one frame: whole cache lines, with room left for any payload's own fields.
inline constexpr std::size_t kMaxPieceBytes = kMaxFrameBytes - 128;
inline constexpr GpuId kBroadcast = 0xFFFF;
inline constexpr GpuId kTheSwitch = 0xFFFE;
inline constexpr std::size_t kDefaultGpuPorts = 8;
inline constexpr std::size_t kMaxGpuPorts = 32;

enum class FrameType : std::uint8_t {
  kData = 1,
  kDoorbell,
  kAtomic,
  kReduce,
  kGather,
  kDiscovery,
  kKeepalive,
};

// Lays out fields in network byte order.
class Fields {
 public:
  template <std::size_t Width, typename Value>
  Fields& put(Value value) {
    store_big_endian<Width>(&bytes_.at(size_ + Width - 1) + 1 - Width, static_cast<std::uint64_t>(value));
    size_ += Width;
    return *this;
  }
  Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<std::uint8_t, 64> bytes_{};
  std::size_t size_ = 0;
};

// Reads them back. Past the end it gives zeros, and is no longer whole.
class FieldReader {
 public:
  explicit FieldReader(Bytes bytes) : rest_(bytes) {}

  template <typename Value>
  Value take() {
    whole_ = whole_ && rest_.size() >= sizeof(Value);
    if (!whole_) return {};
    const auto value = load_big_endian<std::uint64_t, sizeof(Value)>(rest_.data());
    rest_ = rest_.subspan(sizeof(Value));
    return static_cast<Value>(value);
  }
  void skip(std::size_t bytes) { rest_ = rest_.subspan(std::min(bytes, rest_.size())); }
  bool whole() const { return whole_; }
  Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
  bool whole_ = true;
};

struct Frame {
  FrameType type = FrameType::kData;
  GpuId source = 0;
  GpuId destination = 0;
  Bytes payload;
};

inline Fields header_of(FrameType type, GpuId source, GpuId destination, std::size_t payload_bytes) {
  Fields fields;
  fields.put<2>(kMagic).put<1>(kVersion).put<1>(type);
  return fields.put<2>(source).put<2>(destination).put<4>(payload_bytes);
}

enum class Flaw : std::uint8_t { kNone, kLength, kMagicNumber, kVersionNumber, kType };

inline Flaw parse_frame(Bytes bytes, Frame& frame) {
  if (bytes.size() < kHeaderBytes || bytes.size() > kMaxFrameBytes) return Flaw::kLength;
  FieldReader fields(bytes);
  if (fields.take<std::uint16_t>() != kMagic) return Flaw::kMagicNumber;
  if (fields.take<std::uint8_t>() != kVersion) return Flaw::kVersionNumber;
  frame.type = fields.take<FrameType>();
  if (frame.type < FrameType::kData || frame.type > FrameType::kKeepalive) return Flaw::kType;
  frame.source = fields.take<GpuId>();
  frame.destination = fields.take<GpuId>();
  const auto length = fields.take<std::uint32_t>();
  frame.payload = fields.rest();
  return length == frame.payload.size() ? Flaw::kNone : Flaw::kLength;
}

// The switch's answer to a lane that asks for an id, which is this frame's destination.
struct Welcome {
  static constexpr std::uint16_t kNoInbox = 0xFFFF;

  std::uint64_t fabric = 0;  // the same on all of one switch's ports, and on no other's
  std::uint16_t port = 0;
  std::uint16_t inbox = kNoInbox;  // on the fast path
  bool link_up = false;

  Fields fields() const { return Fields().put<8>(fabric).put<2>(port).put<2>(inbox).put<1>(link_up); }
  static Welcome read(Bytes payload) {
    FieldReader from(payload);
    return {from.take<std::uint64_t>(), from.take<std::uint16_t>(), from.take<std::uint16_t>(),
            from.take<bool>()};
  }
};

// The values are NCCL's.
enum class Element : std::uint8_t {
  kInt8,
  kUint8,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kFloat,
  kDouble,
  kBfloat,
};
enum class Reduction : std::uint8_t { kSum, kProduct, kMax, kMin };

// What starts a COLLECTIVE frame to or from the switch. Data follows, with little-endian elements.
struct Contribution {
  // With the header's 12, this leaves the elements aligned.
  static constexpr std::size_t kBytes = 20;
  enum class Outcome : std::uint8_t { kDone, kMalformed, kDisagreement };

  std::uint64_t group = 0;
  std::uint32_t sequence = 0;
  std::uint16_t members = 0;
  std::uint16_t index = 0;
  Element element = Element::kUint8;
  Reduction reduction = Reduction::kSum;
  Outcome outcome = Outcome::kDone;

  Fields fields() const {
    Fields to;
    to.put<8>(group).put<4>(sequence).put<2>(members).put<2>(index);
    return to.put<1>(element).put<1>(reduction).put<1>(outcome).put<1>(0);
  }
  static Contribution read(FieldReader& from) {
    const Contribution read{from.take<std::uint64_t>(), from.take<std::uint32_t>(),
                            from.take<std::uint16_t>(), from.take<std::uint16_t>(),
                            from.take<Element>(),       from.take<Reduction>(),
                            from.take<Outcome>()};
    from.take<std::uint8_t>();
    return read;
  }
};

}  // namespace cnuas::gpu::link
