#include "rdma/capture/dissect.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "rdma/wire/ethernet.h"
#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma {
namespace {

using Names = std::map<unsigned, std::string_view>;

std::string name_in(const Names& names, unsigned number) {
  const auto found = names.find(number);
  return found == names.end() ? fmt::format("{:#x}", number) : std::string(found->second);
}

// "SubnGet(NodeInfo)", as the specification writes them.
std::string describe_mad(Bytes mad) {
  static const Names classes{
      {0x01, "Subn"}, {0x81, "Subn"}, {0x03, "SubnAdm"}, {0x04, "Perf"}, {0x07, "ComMgt"}};
  static const Names methods{{0x01, "Get"},        {0x02, "Set"},          {0x03, "Send"},
                             {0x05, "Trap"},       {0x06, "Report"},       {0x07, "TrapRepress"},
                             {0x12, "GetTable"},   {0x15, "Delete"},       {0x81, "GetResp"},
                             {0x86, "ReportResp"}, {0x92, "GetTableResp"}, {0x95, "DeleteResp"}};
  static const std::map<std::string_view, Names> attributes{
      {"Subn",
       {{0x02, "Notice"},
        {0x10, "NodeDescription"},
        {0x11, "NodeInfo"},
        {0x12, "SwitchInfo"},
        {0x14, "GUIDInfo"},
        {0x15, "PortInfo"},
        {0x16, "P_KeyTable"},
        {0x17, "SLtoVLMappingTable"},
        {0x18, "VLArbitrationTable"},
        {0x19, "LinearForwardingTable"},
        {0x1B, "MulticastForwardingTable"},
        {0x20, "SMInfo"}}},
      {"SubnAdm",
       {{0x01, "ClassPortInfo"},
        {0x11, "NodeRecord"},
        {0x12, "PortInfoRecord"},
        {0x20, "LinkRecord"},
        {0x35, "PathRecord"},
        {0x38, "MCMemberRecord"}}},
      {"Perf", {{0x01, "ClassPortInfo"}, {0x12, "PortCounters"}, {0x1D, "PortCountersExtended"}}},
      {"ComMgt",
       {{0x10, "REQ"},
        {0x11, "MRA"},
        {0x12, "REJ"},
        {0x13, "REP"},
        {0x14, "RTU"},
        {0x15, "DREQ"},
        {0x16, "DREP"},
        {0x17, "SIDR_REQ"},
        {0x18, "SIDR_REP"}}}};
  const std::string prefix = name_in(classes, mad[1]);
  const auto known = attributes.find(prefix);
  return fmt::format(
      "{}{}({})", prefix, name_in(methods, mad[3]),
      name_in(known == attributes.end() ? Names{} : known->second, load_big_endian<std::uint16_t>(&mad[16])));
}

std::string describe_syndrome(const Aeth& aeth) {
  static const Names naks{{Aeth::kNakSequence, "NAK: PSN sequence error"},
                          {Aeth::kNakInvalidRequest, "NAK: invalid request"},
                          {Aeth::kNakRemoteAccess, "NAK: remote access error"},
                          {Aeth::kNakRemoteOperational, "NAK: remote operational error"}};
  return aeth.is_ack() ? "ACK" : aeth.is_rnr_nak() ? "RNR NAK" : name_in(naks, aeth.syndrome);
}

std::vector<Field> fields_of(const Packet& packet) {
  constexpr std::size_t kMadSize = 256;
  const OpcodeTraits& has = traits_of(packet.bth.opcode);
  std::vector<Field> fields;
  const auto decimal = [&](std::string_view name, std::uint64_t value) { fields.push_back({name, value}); };
  const auto hex = [&](std::string_view name, std::uint64_t value) { fields.push_back({name, value, true}); };
  hex("qp", packet.bth.destination_qp);
  decimal("psn", packet.bth.psn.raw());
  if (packet.bth.pkey != kDefaultPKey) hex("pkey", packet.bth.pkey);
  if (packet.route.roce.vlan_tag) decimal("vlan", *packet.route.roce.vlan_tag & 0xFFF);
  if (has.deth) {
    hex("source_qp", packet.deth.source_qp);
    hex("qkey", packet.deth.qkey);
  }
  if (has.reth) {
    hex("address", packet.reth.address);
    hex("rkey", packet.reth.rkey);
    decimal("length", packet.reth.length);
  }
  if (has.atomic_eth) {
    hex("address", packet.atomic_eth.address);
    hex("rkey", packet.atomic_eth.rkey);
    decimal("swap_or_add", packet.atomic_eth.swap_or_add);
    decimal("compare", packet.atomic_eth.compare);
  }
  if (has.aeth) {
    fields.push_back({"answer", describe_syndrome(packet.aeth)});
    decimal("msn", packet.aeth.msn);
  }
  if (has.atomic_ack_eth) decimal("original", packet.atomic_original);
  if (has.immediate) hex("immediate", packet.immediate);
  if (has.ieth) hex("invalidate", packet.invalidate_rkey);
  if (has.payload) decimal("payload", packet.payload.size());
  if (has.deth && packet.bth.destination_qp <= 1 && packet.payload.size() == kMadSize) {
    fields.push_back({"mad", describe_mad(packet.payload)});
  }
  return fields;
}

// RoCEv1 is a global InfiniBand packet with Ethernet in place of the LRH and VCRC, and the same ICRC.
std::vector<std::uint8_t> as_native(Bytes packet) {
  if (packet.size() < kGrhSize) return {};
  packet = packet.first(std::min(packet.size(), kGrhSize + load_big_endian<std::size_t, 2>(&packet[4])));
  std::vector<std::uint8_t> frame(kLrhSize + packet.size() + kVcrcSize);
  frame[1] = 3;  // a GRH follows
  store_big_endian<2>(&frame[4], frame.size() / 4);
  std::ranges::copy(packet, &frame[kLrhSize]);
  write_vcrc(frame);
  return frame;
}

// A frame that ends before its UDP header does could have been anything.
bool ends_before_showing_roce(const EthernetHeader& ethernet, Bytes frame) {
  return frame.size() < ethernet.size() + (ethernet.type == EtherType::kIpv4 ? 20 : 40) + 8;
}

}  // namespace

std::optional<Dissection> dissect(const CapturedFrame& frame) {
  Dissection result{.protocol = "InfiniBand"};
  LinkLayer link_layer = frame.link_layer;
  Bytes bytes = frame.bytes;
  std::vector<std::uint8_t> converted;
  if (link_layer == LinkLayer::kEthernet) {
    EthernetHeader ethernet;
    if (!ethernet.parse(bytes) || ends_before_showing_roce(ethernet, bytes)) return {};
    result.protocol = "RoCEv2";
    if (ethernet.type == EtherType::kRoceV1) {
      result.protocol = "RoCEv1";
      link_layer = LinkLayer::kInfiniBand;
      bytes = converted = as_native(bytes.subspan(ethernet.size()));
    }
  }

  Packet packet;
  const ParseResult parsed = parse(bytes, link_layer, packet);
  if (parsed == ParseResult::kNotRdma) return {};
  if (parsed != ParseResult::kOk) result.problem = describe(parsed);
  if (parsed != ParseResult::kOk && parsed != ParseResult::kBadIcrc && parsed != ParseResult::kBadVcrc) {
    if (frame.cut_short)
      result.problem = "the capture kept only its start; capture with a larger snapshot length";
    return result;
  }

  const Route& route = packet.route;
  const bool by_lid = frame.link_layer == LinkLayer::kInfiniBand;
  result.source = by_lid ? fmt::format("LID {}", raw(route.lrh.source)) : route.grh->source.text();
  result.destination =
      by_lid ? fmt::format("LID {}", raw(route.lrh.destination)) : route.grh->destination.text();
  result.opcode = name_of(packet.bth.opcode);
  result.fields = fields_of(packet);
  if (by_lid && route.grh) result.fields.push_back({"destination_gid", route.grh->destination.text()});
  result.icrc = parsed == ParseResult::kBadIcrc ? Dissection::Icrc::kBad : Dissection::Icrc::kOk;
  return result;
}

}  // namespace cnuas::rdma
