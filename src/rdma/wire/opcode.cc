#include "rdma/wire/opcode.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace cnuas::rdma {
namespace {

enum Feature : unsigned {
  kFirst = 1 << 0,
  kLast = 1 << 1,
  kOnly = kFirst | kLast,
  kReth = 1 << 2,
  kAtomicEth = 1 << 3,
  kAeth = 1 << 4,
  kAtomicAckEth = 1 << 5,
  kImmediate = 1 << 6,
  kIeth = 1 << 7,
  kPayload = 1 << 8,
};

struct Row {
  Operation operation;
  MessageKind kind;
  unsigned features;
  std::string_view name;
};

using Op = Operation;
using Kind = MessageKind;

constexpr Row kOperations[] = {
    {Op::kSendFirst, Kind::kSend, kFirst | kPayload, "SEND First"},
    {Op::kSendMiddle, Kind::kSend, kPayload, "SEND Middle"},
    {Op::kSendLast, Kind::kSend, kLast | kPayload, "SEND Last"},
    {Op::kSendLastWithImmediate, Kind::kSend, kLast | kImmediate | kPayload, "SEND Last with Immediate"},
    {Op::kSendOnly, Kind::kSend, kOnly | kPayload, "SEND Only"},
    {Op::kSendOnlyWithImmediate, Kind::kSend, kOnly | kImmediate | kPayload, "SEND Only with Immediate"},
    {Op::kWriteFirst, Kind::kWrite, kFirst | kReth | kPayload, "WRITE First"},
    {Op::kWriteMiddle, Kind::kWrite, kPayload, "WRITE Middle"},
    {Op::kWriteLast, Kind::kWrite, kLast | kPayload, "WRITE Last"},
    {Op::kWriteLastWithImmediate, Kind::kWrite, kLast | kImmediate | kPayload, "WRITE Last with Immediate"},
    {Op::kWriteOnly, Kind::kWrite, kOnly | kReth | kPayload, "WRITE Only"},
    {Op::kWriteOnlyWithImmediate, Kind::kWrite, kOnly | kReth | kImmediate | kPayload,
     "WRITE Only with Immediate"},
    {Op::kReadRequest, Kind::kReadRequest, kOnly | kReth, "READ Request"},
    {Op::kReadResponseFirst, Kind::kReadResponse, kFirst | kAeth | kPayload, "READ Response First"},
    {Op::kReadResponseMiddle, Kind::kReadResponse, kPayload, "READ Response Middle"},
    {Op::kReadResponseLast, Kind::kReadResponse, kLast | kAeth | kPayload, "READ Response Last"},
    {Op::kReadResponseOnly, Kind::kReadResponse, kOnly | kAeth | kPayload, "READ Response Only"},
    {Op::kAcknowledge, Kind::kAcknowledge, kOnly | kAeth, "Acknowledge"},
    {Op::kAtomicAcknowledge, Kind::kAtomicAcknowledge, kOnly | kAeth | kAtomicAckEth, "Atomic Acknowledge"},
    {Op::kCompareSwap, Kind::kAtomic, kOnly | kAtomicEth, "CmpSwap"},
    {Op::kFetchAdd, Kind::kAtomic, kOnly | kAtomicEth, "FetchAdd"},
    {Op::kSendLastWithInvalidate, Kind::kSend, kLast | kIeth | kPayload, "SEND Last with Invalidate"},
    {Op::kSendOnlyWithInvalidate, Kind::kSend, kOnly | kIeth | kPayload, "SEND Only with Invalidate"},
    {Op::kAtomicWrite, Kind::kAtomicWrite, kOnly | kReth | kPayload, "Atomic WRITE"},
};

constexpr OpcodeTraits traits_from(const Row& row, Transport transport) {
  const auto has = [&](Feature feature) { return (row.features & feature) != 0; };
  return {.kind = row.kind,
          .first = has(kFirst),
          .last = has(kLast),
          .deth = transport == Transport::kUd,
          .reth = has(kReth),
          .atomic_eth = has(kAtomicEth),
          .aeth = has(kAeth),
          .atomic_ack_eth = has(kAtomicAckEth),
          .immediate = has(kImmediate),
          .ieth = has(kIeth),
          .payload = has(kPayload)};
}

constexpr std::array<OpcodeTraits, 256> kTraits = [] {
  std::array<OpcodeTraits, 256> table{};
  for (const Row& row : kOperations) {
    const auto add = [&](Transport transport) {
      table[Opcode::of(transport, row.operation).raw] = traits_from(row, transport);
    };
    add(Transport::kRc);
    if (row.operation <= Op::kWriteOnlyWithImmediate) add(Transport::kUc);
    if (row.operation == Op::kSendOnly || row.operation == Op::kSendOnlyWithImmediate) add(Transport::kUd);
  }
  // Its sixteen reserved bytes count as payload.
  table[kCongestionNotification.raw] = {
      .kind = Kind::kCongestionNotification, .first = true, .last = true, .payload = true};
  return table;
}();

}  // namespace

const OpcodeTraits& traits_of(Opcode opcode) { return kTraits[opcode.raw]; }

std::string name_of(Opcode opcode) {
  if (opcode == kCongestionNotification) return "CNP";
  const Transport transport = opcode.transport();
  const char* prefix = transport == Transport::kRc ? "RC" : transport == Transport::kUc ? "UC" : "UD";
  for (const Row& row : kOperations) {
    if (row.operation == opcode.operation() && traits_of(opcode).kind != Kind::kUnknown) {
      return fmt::format("{} {}", prefix, row.name);
    }
  }
  return fmt::format("opcode {:#04x}", opcode.raw);
}

}  // namespace cnuas::rdma
