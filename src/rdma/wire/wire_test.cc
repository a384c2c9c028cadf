#include <gmock/gmock.h>

#include <algorithm>

#include "base/internet_checksum.h"
#include "base/random.h"
#include "rdma/wire/infiniband_link.h"
#include "rdma/wire/neighbour.h"

namespace cnuas::rdma {
namespace {

using Buffer = std::vector<std::uint8_t>;

constexpr LinkLayer kEthernet = LinkLayer::kEthernet;
constexpr LinkLayer kInfiniBand = LinkLayer::kInfiniBand;

Buffer from_hex(const std::string& text) {
  std::string digits = text;
  std::erase(digits, ' ');
  Buffer bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(digits.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }
Buffer copy_of(const Frame& frame) { return copy_of(frame.bytes()); }

Buffer random_bytes(RandomStream& random, std::size_t size) {
  Buffer bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.next());
  return bytes;
}

template <typename Field>
void randomise(RandomStream& random, Field& field) {
  std::ranges::copy(random_bytes(random, sizeof field), mutable_bytes_of(field).begin());
}

enum class Carrier { kIpv4, kIpv6, kLocal, kGlobal };

Packet random_packet(RandomStream& random, Carrier carrier) {
  Packet packet;
  Route& route = packet.route;
  route.link_layer = carrier <= Carrier::kIpv6 ? kEthernet : kInfiniBand;
  randomise(random, route.roce.destination);
  randomise(random, route.roce.source);
  randomise(random, route.roce.ipv4_id);
  randomise(random, route.roce.udp_source_port);
  randomise(random, route.lrh);
  if (carrier != Carrier::kLocal) randomise(random, route.grh.emplace());
  if (carrier == Carrier::kIpv4) {
    route.grh->source = Gid::from_ipv4(route.grh->source.ipv4());
    route.grh->destination = Gid::from_ipv4(route.grh->destination.ipv4());
  }
  do {
    randomise(random, packet.bth.opcode);
  } while (traits_of(packet.bth.opcode).kind == MessageKind::kUnknown);
  packet.bth.solicited = random.chance(0.5);
  packet.bth.ack_request = random.chance(0.5);
  packet.bth.destination_qp = static_cast<std::uint32_t>(random.below(1 << 24));
  packet.bth.psn = Psn(static_cast<std::uint32_t>(random.next()));
  randomise(random, packet.deth);
  randomise(random, packet.reth);
  randomise(random, packet.atomic_eth);
  randomise(random, packet.aeth);
  randomise(random, packet.atomic_original);
  randomise(random, packet.immediate);
  randomise(random, packet.invalidate_rkey);
  return packet;
}

TEST(Crc, GivesTheCheckValues) {
  const Buffer digits = from_hex("313233343536373839");
  EXPECT_EQ(crc32(digits), 0xCBF4'3926);
  EXPECT_EQ(crc16(digits), 0x0A3D);
  EXPECT_EQ(internet_checksum(from_hex("0001f203f4f5f6f7")), 0x220D);  // RFC 1071's example
}

template <typename State>
void expect_every_method_to_follow_the_definition(State reflected_polynomial) {
  RandomStream random(1);
  const Buffer bytes = random_bytes(random, 4300);
  const auto first = static_cast<State>(0xFEDC'BA98);
  State state = first;
  for (std::size_t size = 0; size < bytes.size() - 1; ++size) {
    for (const CrcMethod<State>& method : crc_methods<State>()) {
      ASSERT_EQ(method.advance(first, Bytes(bytes).subspan(1, size)), state) << method.name << " " << size;
    }
    state ^= bytes[1 + size];
    for (int bit = 0; bit < 8; ++bit) state = state >> 1 ^ ((state & 1) != 0 ? reflected_polynomial : 0);
  }
}

TEST(Crc, EveryMethodFollowsTheDefinitionAtEveryLength) {
  expect_every_method_to_follow_the_definition<std::uint16_t>(0xD008);
  expect_every_method_to_follow_the_definition<std::uint32_t>(0xEDB8'8320);
}

// These two frames were worked out apart from this code. The capture tests bring frames from hardware.
TEST(Packet, ReadsAnInfiniBandAcknowledgement) {
  const Buffer frame = from_hex("0002000400070001 1140ffff0001020300040506 1f000001 65166c65 0a92");
  Packet packet;
  ASSERT_EQ(parse(frame, kInfiniBand, packet), ParseResult::kOk);
  EXPECT_EQ(name_of(packet.bth.opcode), "RC Acknowledge");
  EXPECT_EQ(raw(packet.route.lrh.destination), 4);
  EXPECT_EQ(raw(packet.route.lrh.source), 1);
  EXPECT_EQ(packet.bth.destination_qp, 0x01'0203);
  EXPECT_EQ(packet.bth.psn.raw(), 0x04'0506);
  EXPECT_EQ(packet.aeth.syndrome, Aeth::kAckWithoutCredits);
  EXPECT_EQ(packet.aeth.msn, 1);
  EXPECT_EQ(copy_of(emit(packet)), frame);
}

TEST(Packet, ReadsAPaddedRoceWrite) {
  const Buffer frame = from_hex(
      "020000000002 020000000001 0800 45020054123440004011140d0a2a00010a2a0002 c00012b700400000"
      "0a60ffff0000001180000007 00007f00112233440000010200000016"
      "000102030405060708090a0b0c0d0e0f101112131415 0000 56d86bcc");
  Packet packet;
  ASSERT_EQ(parse(frame, kEthernet, packet), ParseResult::kOk);
  EXPECT_EQ(packet.route.grh->source.text(), "10.42.0.1");
  EXPECT_EQ(packet.reth.address, 0x7F00'1122'3344);
  EXPECT_EQ(packet.reth.rkey, 0x102);
  EXPECT_EQ(packet.payload.size(), 22);
  EXPECT_EQ(copy_of(emit(packet)), frame);

  Buffer expected_grh(20);
  expected_grh.insert(expected_grh.end(), &frame[14], &frame[34]);
  EXPECT_EQ(copy_of(received_grh(frame, packet)), expected_grh);
}

TEST(Packet, PutsSwapBeforeCompare) {
  Packet packet{.route = {.link_layer = kInfiniBand},
                .bth = {.opcode = Opcode::of(Transport::kRc, Operation::kCompareSwap)},
                .atomic_eth = {.address = 1, .rkey = 2, .swap_or_add = 3, .compare = 4}};
  const Frame frame = emit(packet);
  EXPECT_EQ(copy_of(frame.bytes().subspan(kLrhSize + kBthSize, 28)),
            from_hex("0000000000000001 00000002 0000000000000003 0000000000000004"));
}

TEST(Packet, RandomOnesSurviveTheRoundTrip) {
  RandomStream random(2);
  Packet parsed;
  for (int round = 0; round < 4000; ++round) {
    Packet packet = random_packet(random, static_cast<Carrier>(round % 4));
    if (random.chance(0.3)) packet.route.roce.vlan_tag = random.below(1 << 16);
    const Buffer payload = random_bytes(random, random.below(random.chance(0.9) ? 300 : 4097));
    if (traits_of(packet.bth.opcode).payload) packet.payload = payload;

    const Frame frame = emit(packet);
    ASSERT_EQ(parse(frame.bytes(), packet.route.link_layer, parsed), ParseResult::kOk) << round;
    ASSERT_EQ(parsed.bth.psn, packet.bth.psn);
    ASSERT_EQ(parsed.route.grh.has_value(), packet.route.grh.has_value());
    ASSERT_EQ(copy_of(parsed.payload), copy_of(packet.payload));
    ASSERT_EQ(copy_of(emit(parsed)), copy_of(frame)) << round;
  }
}

// The bits that can be flipped, one at a time, in a packet that then still parses.
std::size_t unprotected_bits(Carrier carrier, bool redo_vcrc) {
  RandomStream random(3);
  Packet packet = random_packet(random, carrier);
  packet.bth.opcode = Opcode::of(Transport::kRc, Operation::kSendOnly);
  const Buffer payload = random_bytes(random, 301);
  packet.payload = payload;
  const Buffer frame = copy_of(emit(packet));
  std::size_t count = 0;
  for (std::size_t bit = 0; bit < 8 * (frame.size() - (redo_vcrc ? kVcrcSize : 0)); ++bit) {
    Buffer spoiled = frame;
    spoiled[bit / 8] ^= static_cast<std::uint8_t>(1 << bit % 8);
    if (redo_vcrc) write_vcrc(spoiled);
    count += parse(spoiled, packet.route.link_layer, packet) == ParseResult::kOk;
  }
  return count;
}

TEST(Packet, TheCrcsCoverAllButTheVariantFields) {
  constexpr std::size_t kMacs = 96, kUdpChecksum = 16, kBthByte4 = 8, kClassFlowAndHops = 8 + 20 + 8;
  EXPECT_EQ(unprotected_bits(Carrier::kIpv4, false), kMacs + kUdpChecksum + kBthByte4);
  EXPECT_EQ(unprotected_bits(Carrier::kIpv6, false), kMacs + kClassFlowAndHops + kUdpChecksum + kBthByte4);
  EXPECT_EQ(unprotected_bits(Carrier::kLocal, false), 0);
  EXPECT_EQ(unprotected_bits(Carrier::kGlobal, false), 0);

  constexpr std::size_t kLane = 4, kLevelAndLids = 4 + 32, kReservedInLrh = 2 + 5;
  EXPECT_EQ(unprotected_bits(Carrier::kLocal, true), kLane + kBthByte4);
  EXPECT_EQ(unprotected_bits(Carrier::kGlobal, true),
            kLane + kLevelAndLids + kReservedInLrh + kClassFlowAndHops + kBthByte4);
}

TEST(Packet, IgnoresEthernetPadding) {
  RandomStream random(4);
  Packet packet = random_packet(random, Carrier::kIpv4);
  packet.bth.opcode = Opcode::of(Transport::kRc, Operation::kSendOnly);
  Buffer frame = copy_of(emit(packet));
  ASSERT_EQ(frame.size(), 58);
  frame.resize(60, 0xAA);
  ASSERT_EQ(parse(frame, kEthernet, packet), ParseResult::kOk);
  EXPECT_TRUE(packet.payload.empty());
}

TEST(Packet, RefusesEveryTruncationAndSurvivesGarbage) {
  RandomStream random(5);
  Packet parsed;
  for (int round = 0; round < 400; ++round) {
    const Packet packet = random_packet(random, static_cast<Carrier>(round % 4));
    const Buffer frame = copy_of(emit(packet));
    for (std::size_t size = 0; size < frame.size(); ++size) {
      Buffer cut = copy_of(Bytes(frame).first(size));
      ASSERT_NE(parse(cut, packet.route.link_layer, parsed), ParseResult::kOk);
      const Buffer garbage = random_bytes(random, 5 + random.below(80));
      cut.insert(cut.end(), garbage.begin(), garbage.end());
      if (parse(cut, packet.route.link_layer, parsed) == ParseResult::kOk) {
        ASSERT_GE(size + kIcrcSize, frame.size());  // garbage that happens to finish the ICRC
      }
      ASSERT_FALSE(parse_neighbour_message(cut));
    }
  }
}

TEST(Opcode, TransportsHaveOnlyTheirOwnOperations) {
  const auto known = [](Transport transport) {
    int count = 0;
    for (int operation = 0; operation < 32; ++operation) {
      count +=
          traits_of(Opcode::of(transport, static_cast<Operation>(operation))).kind != MessageKind::kUnknown;
    }
    return count;
  };
  EXPECT_EQ(known(Transport::kRc), 24);
  EXPECT_EQ(known(Transport::kUc), 12);
  EXPECT_EQ(known(Transport::kUd), 2);
  EXPECT_FALSE(traits_of({0x0E}).aeth);
  EXPECT_EQ(name_of({0x2C}), "opcode 0x2c");
}

TEST(Address, FollowsTheRfcs) {
  const MacAddress mac{{0x34, 0x56, 0x78, 0x9A, 0xBC, 0xDE}};  // RFC 2464's example
  EXPECT_EQ(Gid::from_parts(kLinkLocalPrefix, eui64_of(mac)).text(), "fe80::3656:78ff:fe9a:bcde");
  EXPECT_EQ(multicast_mac_of(Gid::from_ipv4(0xEF81'0203)).text(), "01:00:5e:01:02:03");
  EXPECT_EQ(multicast_mac_of(Gid::from_parts(0xFF02ULL << 48, 0x1'FF9A'BCDE)).text(), "33:33:ff:9a:bc:de");
}

TEST(Neighbour, AnArpRequestIsBroadcast) {
  const NeighbourMessage question{.sender_mac = {{2, 0, 0, 0, 0, 1}},
                                  .sender = Gid::from_ipv4(0x0A2A'0001),
                                  .target = Gid::from_ipv4(0x0A2A'0002)};
  Buffer expected =
      from_hex("ffffffffffff 020000000001 0806 0001080006040001 020000000001 0a2a0001 000000000000 0a2a0002");
  expected.resize(60);
  EXPECT_EQ(copy_of(emit(question)), expected);
}

TEST(Neighbour, MessagesSurviveTheRoundTripAndDamagedDiscoveryIsRefused) {
  for (const bool ipv4 : {true, false}) {
    for (const auto kind : {NeighbourMessage::Kind::kQuestion, NeighbourMessage::Kind::kAnswer}) {
      const auto address = [&](std::uint32_t host) {
        return ipv4 ? Gid::from_ipv4(host) : Gid::from_parts(kLinkLocalPrefix, host);
      };
      const NeighbourMessage sent{kind, {{2, 0, 0, 0, 0, 1}}, address(1), {{2, 0, 0, 0, 0, 2}}, address(2)};
      Buffer frame = copy_of(emit(sent));
      const auto got = parse_neighbour_message(frame);
      ASSERT_TRUE(got);
      EXPECT_EQ(got->kind, kind);
      EXPECT_EQ(got->sender_mac, sent.sender_mac);
      EXPECT_EQ(got->sender, sent.sender);
      EXPECT_EQ(got->target, sent.target);
      Packet packet;
      EXPECT_EQ(parse(frame, kEthernet, packet), ParseResult::kNotRdma);
      frame.back() ^= 1;
      EXPECT_EQ(parse_neighbour_message(frame).has_value(), ipv4);
    }
  }
}

}  // namespace
}  // namespace cnuas::rdma
