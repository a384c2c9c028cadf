#include "tamperer.h"

#include "base/internet_checksum.h"
#include "rdma/wire/ethernet.h"

namespace cnuas::fuzz {

using namespace rdma;

Tamperer::Tamperer(Port& port, LinkLayer link_layer, Input& input)
    : port_(port), link_layer_(link_layer), input_(input) {
  port.set_detour([this](Direction direction, Frame frame) { carry(direction, std::move(frame)); });
}

void Tamperer::carry(Direction direction, Frame frame) {
  constexpr std::size_t kRemembered = 8;
  recent_.emplace_front(direction, bytes_in(frame));
  if (recent_.size() > kRemembered) recent_.pop_back();
  if (frames_until_damage_ == 0 || --frames_until_damage_ != 0)
    return port_.resume(direction, std::move(frame));
  if (!input_.one_in(8)) inject(bytes_in(frame), direction);
  if (input_.one_in(2)) aim(4);
}

void Tamperer::replay() {
  if (recent_.empty()) return;
  const auto [direction, frame] = input_.pick_from(recent_);
  inject(frame, direction);
}

void Tamperer::inject(Buffer frame, Direction direction) {
  constexpr std::size_t kLongestHeaders = 112;
  if (input_.one_in(4)) {
    input_.spoil(MutableBytes(frame).first(std::min(frame.size(), kLongestHeaders)));
    if (input_.one_in(8)) frame.resize(input_.below(frame.size() + 32));
  } else {
    rewrite_fields(frame);
  }
  frame.resize(std::min(frame.size(), Frame::kMaxSize));
  if (!input_.one_in(16)) mend_checksums(frame);
  if (on_damaged) on_damaged(frame);
  port_.resume(direction, Frame(Bytes(frame)));
}

// This keeps every length field right, whatever the new opcode and payload are.
void Tamperer::rewrite_fields(Buffer& frame) {
  Packet packet;
  if (parse(frame, link_layer_, packet) != ParseResult::kOk) return input_.spoil_with_length(frame);
  Buffer payload(packet.payload.begin(), packet.payload.end());
  const bool is_management = packet.bth.destination_qp <= 1;
  switch (is_management && !input_.one_in(8) ? 0 : input_.below(8)) {
    case 0:
      input_.spoil(
          MutableBytes(payload).first(std::min(payload.size(), input_.pick<std::size_t>({256, 128, 40}))));
      break;
    case 1: payload.resize(input_.odd_number() % 4097); break;
    case 2: packet.bth.psn = packet.bth.psn + static_cast<std::uint32_t>(input_.odd_number()); break;
    case 3: packet.aeth.syndrome = input_.byte(); break;
    case 4: input_.spoil(mutable_bytes_of(packet.reth)); break;
    case 5: input_.spoil(mutable_bytes_of(packet.atomic_eth)); break;
    case 6: packet.bth.opcode = {input_.byte()}; break;
    default:
      packet.bth.opcode = Opcode::of(packet.bth.opcode.transport(), static_cast<Operation>(input_.below(32)));
      packet.atomic_eth = {packet.reth.address, packet.reth.rkey};
      packet.invalidate_rkey = packet.reth.rkey;
  }
  packet.payload = traits_of(packet.bth.opcode).payload ? payload : Bytes();
  frame = bytes_in(emit(packet));
}

void Tamperer::mend_checksums(Buffer& frame) const {
  constexpr std::size_t kIpv4Size = 20, kChecksumAt = 10;
  Packet packet;
  EthernetHeader ethernet;
  if (parse(frame, link_layer_, packet) == ParseResult::kBadIpChecksum && ethernet.parse(frame)) {
    const MutableBytes ip = MutableBytes(frame).subspan(ethernet.size(), kIpv4Size);
    store_big_endian<2>(&ip[kChecksumAt], 0);
    store_big_endian<2>(&ip[kChecksumAt], internet_checksum(ip));
  }
  const ParseResult result = parse(frame, link_layer_, packet);
  if (result == ParseResult::kBadIcrc || result == ParseResult::kBadVcrc) seal(frame, link_layer_);
}

}  // namespace cnuas::fuzz
