#include "rdma/subnet/performance_agent.h"

#include "rdma/wire/infiniband_link.h"

namespace cnuas::rdma::subnet {
namespace {

constexpr std::size_t kDataOffset = 64;
constexpr std::uint16_t kPortCounters = 0x12;
constexpr std::uint16_t kPortCountersExtended = 0x1D;
// Wide data and packet counters, without a split into unicast and multicast; and PortXmitWait.
constexpr std::uint16_t kCapabilities = 1 << 10 | 1 << 12;
constexpr std::size_t kSecondSelectOffset = 18;

struct Counter {
  std::size_t offset;
  std::size_t width;
  int select_bit;  // from 16 on, in CounterSelect2
  std::uint64_t value;
};

// The others count faults of a physical link, and stay at zero.
std::vector<Counter> counters_of(std::uint16_t attribute, const PortTotals& totals) {
  const std::uint64_t sent_words = (totals.sent_bytes - kVcrcSize * totals.sent_packets) / 4;
  const std::uint64_t received_words =
      (totals.received_bytes - std::min(totals.received_bytes, kVcrcSize * totals.received_packets)) / 4;
  if (attribute == kPortCountersExtended) {
    return {{8, 8, 0, sent_words},
            {16, 8, 1, received_words},
            {24, 8, 2, totals.sent_packets},
            {32, 8, 3, totals.received_packets}};
  }
  return {{7, 1, 2, totals.link_downed},
          {8, 2, 3, totals.receive_errors},
          {12, 2, 5, totals.relay_errors},
          {14, 2, 6, totals.send_discards},
          {16, 1, 7, totals.send_pkey_errors},
          {17, 1, 8, totals.receive_pkey_errors},
          {22, 2, 11, totals.management_dropped},
          {24, 4, 12, sent_words},
          {28, 4, 13, received_words},
          {32, 4, 14, totals.sent_packets},
          {36, 4, 15, totals.received_packets},
          {40, 4, 16, totals.send_waits}};
}

// Counters stop at their highest value.
void store_saturated(MutableBytes field, std::uint64_t value) {
  if (field.size() < sizeof value) value = std::min(value, (std::uint64_t{1} << 8 * field.size()) - 1);
  const Big64 wide = value;
  std::ranges::copy(bytes_of(wide).last(field.size()), field.begin());
}

}  // namespace

void PerformanceAgent::answer(Mad& mad) {
  auto header = read_as<MadHeader>(mad);
  header.turn_into_response(serve(header, MutableBytes(mad).subspan(kDataOffset)));
  write_over(mad, header);
}

MadStatus PerformanceAgent::serve(const MadHeader& header, MutableBytes data) {
  if (header.base_version != 1 || header.class_version != 1) return MadStatus::kBadVersion;
  if (header.method != Method::kGet && header.method != Method::kSet) return MadStatus::kUnsupportedMethod;
  if (header.attribute == ClassPortInfo::kId && header.method == Method::kGet) {
    write_over(data, ClassPortInfo{.capabilities = kCapabilities});
    return MadStatus::kOk;
  }
  if (header.attribute != kPortCounters && header.attribute != kPortCountersExtended) {
    return MadStatus::kUnsupportedAttribute;
  }

  const NodeInfo node = hardware_.node_info();
  if (data[1] > node.port_count) return MadStatus::kInvalidField;
  const PortNumber port = node.type == NodeType::kSwitch ? data[1] : 1;
  const unsigned selected = load_big_endian<std::uint16_t>(&data[2]) | data[kSecondSelectOffset] << 16;
  std::ranges::fill(data.subspan(4), 0);
  for (const Counter& counter : counters_of(header.attribute, hardware_.totals(port))) {
    std::uint64_t& cleared_at = cleared_at_[{header.attribute, port, counter.offset}];
    if (header.method == Method::kSet && (selected >> counter.select_bit & 1) != 0)
      cleared_at = counter.value;
    store_saturated(data.subspan(counter.offset, counter.width), counter.value - cleared_at);
  }
  return MadStatus::kOk;
}

}  // namespace cnuas::rdma::subnet
