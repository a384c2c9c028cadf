// Management datagrams (MADs), laid out as on the wire. Names are the InfiniBand specification's.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.h"

namespace cnuas::rdma::subnet {

// A field in network byte order. It has no alignment, so structures of them have no padding.
template <typename Value, std::size_t Width = sizeof(Value)>
class Big {
 public:
  constexpr Big() = default;
  constexpr Big(Value value) { store_big_endian<Width>(bytes_.data(), static_cast<std::uint64_t>(value)); }
  constexpr operator Value() const { return load_big_endian<Value, Width>(bytes_.data()); }

 private:
  std::array<std::uint8_t, Width> bytes_{};
};

using Big16 = Big<std::uint16_t>;
using Big24 = Big<std::uint32_t, 3>;
using Big32 = Big<std::uint32_t>;
using Big64 = Big<std::uint64_t>;

// Two four-bit fields in a byte.
class Nibbles {
 public:
  constexpr Nibbles() = default;
  constexpr Nibbles(unsigned high, unsigned low)
      : byte_(static_cast<std::uint8_t>(high << 4 | (low & 0xF))) {}
  constexpr std::uint8_t high() const { return byte_ >> 4; }
  constexpr std::uint8_t low() const { return byte_ & 0xF; }

 private:
  std::uint8_t byte_ = 0;
};

// Reads a structure from the start of `bytes`; what is missing reads as zero.
template <typename Layout>
Layout read_as(Bytes bytes) {
  Layout layout{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof layout), mutable_bytes_of(layout).begin());
  return layout;
}

// Overwrites the start of `bytes`, which must have room.
template <typename Layout>
void write_over(MutableBytes bytes, const Layout& layout) {
  std::memcpy(bytes.data(), &layout, sizeof layout);
}

inline constexpr std::size_t kMadSize = 256;
using Mad = std::array<std::uint8_t, kMadSize>;

enum class MadClass : std::uint8_t {
  kSubnetByLid = 0x01,
  kAdministration = 0x03,
  kPerformance = 0x04,
  kConnection = 0x07,
  kSubnetDirected = 0x81,
};

constexpr bool is_subnet_management(MadClass of) {
  return of == MadClass::kSubnetByLid || of == MadClass::kSubnetDirected;
}

// Vendors' classes of the second range carry an OUI after the RMPP header.
constexpr bool has_oui(MadClass of) { return of >= MadClass{0x30} && of <= MadClass{0x4F}; }

enum class Method : std::uint8_t {
  kGet = 0x01,
  kSet = 0x02,
  kTrap = 0x05,
  kTrapRepress = 0x07,
  kGetTable = 0x12,
  kDelete = 0x15,
  kGetResponse = 0x81,
};

inline constexpr std::uint8_t kResponseBit = 0x80;

constexpr bool is_response(Method method) {
  return (static_cast<std::uint8_t>(method) & kResponseBit) != 0 || method == Method::kTrapRepress;
}

constexpr Method response_to(Method method) {
  if (method == Method::kSet) return Method::kGetResponse;
  return static_cast<Method>(static_cast<std::uint8_t>(method) | kResponseBit);
}

enum class MadStatus : std::uint16_t {
  kOk = 0,
  kBadVersion = 0x0004,
  kUnsupportedMethod = 0x0008,
  kUnsupportedAttribute = 0x000C,
  kInvalidField = 0x001C,
  // The subnet administrator's own.
  kNoResources = 0x0100,
  kInvalidRequest = 0x0200,
  kNoRecords = 0x0300,
  kTooManyRecords = 0x0400,
  kInvalidGid = 0x0500,
  kInsufficientComponents = 0x0600,
};

struct MadHeader {
  static constexpr std::uint16_t kReturning = 0x8000;  // in the status of a directed SMP

  std::uint8_t base_version = 1;
  MadClass management_class{};
  std::uint8_t class_version = 1;
  Method method{};
  Big16 status;
  std::uint8_t hop_pointer = 0;  // these two in directed SMPs only
  std::uint8_t hop_count = 0;
  Big64 transaction;
  Big16 attribute;
  Big16 reserved;
  Big32 modifier;

  MadStatus outcome() const { return static_cast<MadStatus>(status & ~kReturning); }

  void turn_into_response(MadStatus result) {
    method = response_to(method);
    const bool directed = management_class == MadClass::kSubnetDirected;
    status = static_cast<std::uint16_t>(static_cast<std::uint16_t>(result) | (directed ? kReturning : 0));
  }
};
static_assert(sizeof(MadHeader) == 24);

// Opens the attributes of every class but subnet management.
struct ClassPortInfo {
  static constexpr std::uint16_t kId = 0x01;

  std::uint8_t base_version = 1;
  std::uint8_t class_version = 1;
  Big16 capabilities;
  Big32 response_time = 18;  // 4.096 us << 18: about a second
  std::array<std::uint8_t, 64> redirection_and_traps{};
};

// The reliable multi-packet protocol, which carries messages of any length.
struct RmppHeader {
  enum class Type : std::uint8_t { kData = 1, kAck = 2, kStop = 3, kAbort = 4 };
  static constexpr std::uint8_t kActive = 1, kFirst = 2, kLast = 4;

  std::uint8_t version = 0;
  Type type{};
  std::uint8_t flags = 0;
  std::uint8_t status = 0;
  Big32 segment;
  Big32 length_or_window;
};

struct RmppPrefix {
  MadHeader header;
  RmppHeader rmpp;
};
static_assert(sizeof(RmppPrefix) == 36);

}  // namespace cnuas::rdma::subnet
