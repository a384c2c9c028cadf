// The BTH opcode: a transport in the top three bits and an operation in the rest.
#pragma once

#include <cstdint>
#include <string>

namespace cnuas::rdma {

enum class Transport : std::uint8_t { kRc = 0x00, kUc = 0x20, kUd = 0x60, kCongestion = 0x80 };

enum class Operation : std::uint8_t {
  kSendFirst = 0x00,
  kSendMiddle = 0x01,
  kSendLast = 0x02,
  kSendLastWithImmediate = 0x03,
  kSendOnly = 0x04,
  kSendOnlyWithImmediate = 0x05,
  kWriteFirst = 0x06,
  kWriteMiddle = 0x07,
  kWriteLast = 0x08,
  kWriteLastWithImmediate = 0x09,
  kWriteOnly = 0x0A,
  kWriteOnlyWithImmediate = 0x0B,
  kReadRequest = 0x0C,
  kReadResponseFirst = 0x0D,
  kReadResponseMiddle = 0x0E,
  kReadResponseLast = 0x0F,
  kReadResponseOnly = 0x10,
  kAcknowledge = 0x11,
  kAtomicAcknowledge = 0x12,
  kCompareSwap = 0x13,
  kFetchAdd = 0x14,
  kSendLastWithInvalidate = 0x16,
  kSendOnlyWithInvalidate = 0x17,
  kAtomicWrite = 0x1D,  // an RETH and eight bytes of payload
};

struct Opcode {
  std::uint8_t raw = 0;

  static constexpr Opcode of(Transport transport, Operation operation) {
    return {static_cast<std::uint8_t>(static_cast<int>(transport) | static_cast<int>(operation))};
  }
  constexpr Transport transport() const { return static_cast<Transport>(raw & 0xE0); }
  constexpr Operation operation() const { return static_cast<Operation>(raw & 0x1F); }
  constexpr bool operator==(const Opcode&) const = default;
};

enum class MessageKind : std::uint8_t {
  kUnknown,  // not an opcode that we implement
  kSend,
  kWrite,
  kReadRequest,
  kAtomic,  // compare-and-swap or fetch-and-add
  kAtomicWrite,
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
  kCongestionNotification,
};

inline constexpr Opcode kCongestionNotification{0x81};

// What an opcode implies: its place in a message, and the headers that follow the BTH, in this order.
struct OpcodeTraits {
  MessageKind kind = MessageKind::kUnknown;
  bool first = false;  // an Only packet is both first and last
  bool last = false;
  bool deth = false;
  bool reth = false;
  bool atomic_eth = false;
  bool aeth = false;
  bool atomic_ack_eth = false;
  bool immediate = false;
  bool ieth = false;
  bool payload = false;
};

const OpcodeTraits& traits_of(Opcode opcode);
std::string name_of(Opcode opcode);  // "RC WRITE First"

}  // namespace cnuas::rdma
