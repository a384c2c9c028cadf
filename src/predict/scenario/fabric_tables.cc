// A hand-written scenario's [switch], [link] and [routing], and the transport keys of its traffic tables.
#include <algorithm>

#include "base/error.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr std::size_t kMaxTransports = 1000;
constexpr std::string_view kClassKeys = "classes are set by traffic.class and traffic.ack_class";

BitRate read_link_rate(const TomlValue& entry, const Topology& topology) {
  const BitRate rate = kLinkRate.read(entry.at("rate_bps"));
  if (std::none_of(topology.links.begin(), topology.links.end(),
                   [&](const Link& link) { return link.rate == rate; }))
    entry.at("rate_bps").refuse("no link of the topology has this rate; correct it, or remove the entry");
  return rate;
}

void read_switch(const TomlValue& table, const Topology& topology, NetworkSettings& settings) {
  table.allow_keys({"buffer_bytes", "ecn_capacity_bytes", "capacity", "discipline", "ecn", "ecn_by_rate"});
  table.choice_or("discipline", 0, {"FIFO"});
  // Days' two names for the size of a queue give the shared buffer, if that is not given.
  const std::int64_t payload = settings.transports.front().payload_bytes;
  if (const TomlValue* packets = table.find("capacity"))
    settings.buffer_bytes = payload * packets->integer(1, kMaxBufferBytes / payload);
  for (const std::string_view key : {"ecn_capacity_bytes", "buffer_bytes"})
    settings.buffer_bytes = bytes_within(1, kMaxBufferBytes)
                                .read_or(table, key, ByteSize::bytes(settings.buffer_bytes))
                                .in_bytes();

  if (!table.boolean_or("ecn", true)) {
    if (const TomlValue* ramps = table.find("ecn_by_rate"))
      ramps->refuse("has no effect with ecn = false; remove one of the two");
    settings.ecn_by_rate.clear();
    return;
  }
  for (const Link& link : topology.links) settings.ecn_by_rate[link.rate] = usual_ramp(link.rate);
  for (const TomlValue& entry : table.list_or_empty("ecn_by_rate")) {
    entry.allow_keys({"rate_bps", "kmin_bytes", "kmax_bytes", "pmax"});
    const std::int64_t kmin = bytes_within(0, kMaxBufferBytes).read(entry.at("kmin_bytes")).in_bytes();
    settings.ecn_by_rate[read_link_rate(entry, topology)] = {
        kmin, bytes_within(kmin, kMaxBufferBytes).read(entry.at("kmax_bytes")).in_bytes(),
        entry.at("pmax").number(0, 1)};
  }
}

void read_link(const TomlValue& table, const Topology& topology, NetworkSettings& settings) {
  table.allow_keys({"mtu_bytes", "send_latency_ns", "pfc"});
  Transport& transport = settings.transports.front();
  if (const TomlValue* mtu = table.find("mtu_bytes"))
    transport.payload_bytes =
        static_cast<std::uint32_t>(bytes_within(kMinPayloadBytes, kMaxPayloadBytes).read(*mtu).in_bytes());
  settings.send_latency =
      Accepted<Duration>{0ns, 1s, "ns"}.read_or(table, "send_latency_ns", settings.send_latency);

  const TomlValue& pfc = table.table_or_empty("pfc");
  if (const TomlValue* tiers = pfc.find("by_tier"))
    tiers->refuse(
        "thresholds follow the free buffer, as in SimAI; remove this, and size switch.buffer_bytes instead");
  pfc.allow_keys({"enabled", "host_links", "headroom_by_rate"});
  settings.pfc = pfc.boolean_or("enabled", true);
  if (!pfc.boolean_or("host_links", true))
    pfc.at("host_links").refuse("PFC is on every link or none; remove this, or set enabled = false");
  for (const TomlValue& entry : pfc.list_or_empty("headroom_by_rate")) {
    entry.allow_keys({"rate_bps", "bytes"});
    settings.headroom_by_rate[read_link_rate(entry, topology)] =
        bytes_within(0, kMaxBufferBytes).read(entry.at("bytes")).in_bytes();
  }
}

void note_no_effect(const TomlValue& table, std::string_view key, std::string_view reason, Notes& notes) {
  const TomlValue* value = table.find(key);
  const auto same_reason = [&](const std::string& note) { return note.ends_with(reason); };
  if (value != nullptr && std::none_of(notes.begin(), notes.end(), same_reason))
    notes.push_back(fmt::format("{}: {} has no effect: {}", value->place(), key, reason));
}

void read_dcqcn(const TomlValue& table, DcqcnSettings& dcqcn, Notes& notes) {
  table.allow_keys({"enabled", "max_rate_gbps", "rate_gbps", "min_rate_gbps", "g", "ai_rate_gbps",
                    "hai_rate_gbps", "alpha_resume_interval_ns", "rate_decrease_interval_ns", "rp_timer_ns",
                    "fast_recovery_times", "clamp_target_rate", "cnp_interval_ns", "cnp_priority",
                    "pacing_interval_ns"});
  const auto rate = [&](std::string_view key, BitRate& value, BitRate min) {
    value = Accepted<BitRate>{min, kMaxRate, "Gb/s"}.read_or(table, key, value);
  };
  rate("max_rate_gbps", dcqcn.max_rate, kMinRate);
  rate("rate_gbps", dcqcn.initial_rate, kMinRate);
  rate("min_rate_gbps", dcqcn.min_rate, kMinRate);
  rate("ai_rate_gbps", dcqcn.additive_increase, {});
  rate("hai_rate_gbps", dcqcn.hyper_increase, {});
  const auto interval = [&](std::string_view key, Duration& value, Duration min) {
    value = Accepted<Duration>{min, kTimer.max, "ns"}.read_or(table, key, value);
  };
  constexpr Duration kShortestTimer = 100ns;
  interval("alpha_resume_interval_ns", dcqcn.alpha_interval, kShortestTimer);
  interval("rate_decrease_interval_ns", dcqcn.decrease_interval, kShortestTimer);
  interval("rp_timer_ns", dcqcn.increase_interval, kShortestTimer);
  interval("cnp_interval_ns", dcqcn.cnp_interval, 0ns);
  dcqcn.enabled = table.boolean_or("enabled", true);
  if (const TomlValue* gain = table.find("g")) dcqcn.gain = Fraction(gain->number(0, 1));
  dcqcn.fast_recovery_times = static_cast<std::uint32_t>(
      table.integer_or("fast_recovery_times", dcqcn.fast_recovery_times, 0, INT32_MAX));
  dcqcn.clamp_target_rate = table.boolean_or("clamp_target_rate", false);
  note_no_effect(table, "cnp_priority", kClassKeys, notes);
  note_no_effect(table, "pacing_interval_ns", "every packet is paced by itself, as in SimAI", notes);
}

void read_roce(const TomlValue& table, Transport& transport, Notes& notes) {
  table.allow_keys({"retransmit_timeout_ns", "ack_every_packets", "nack_interval_ns", "ack_size_bytes",
                    "feedback_priority", "duplicate_ack", "window_bytes", "variable_window"});
  transport.retransmit_timeout = kTimer.read_or(table, "retransmit_timeout_ns", 0ns);
  transport.ack_every_packets = static_cast<std::uint32_t>(table.integer_or("ack_every_packets", 1, 1, 1024));
  transport.nack_interval = kTimer.read_or(table, "nack_interval_ns", transport.nack_interval);
  if (const TomlValue* size = table.find("ack_size_bytes"))
    transport.ack_bytes = static_cast<std::uint32_t>(bytes_within(1, 1024).read(*size).in_bytes());
  if (const TomlValue* window = table.find("window_bytes"))
    transport.window_bytes = bytes_within(0, kMaxBufferBytes).read(*window).in_bytes();
  transport.variable_window = table.boolean_or("variable_window", transport.ack_every_packets == 1);
  if (transport.variable_window && transport.ack_every_packets > 1 && transport.window_bytes != 0)
    table.at("variable_window")
        .refuse(
            "a shrinking window could close on packets that ask for no ACK; set it to false, or "
            "ack_every_packets to 1");
  note_no_effect(table, "feedback_priority", kClassKeys, notes);
  note_no_effect(table, "duplicate_ack", "a duplicate is always acknowledged", notes);
}

}  // namespace

void read_fabric_tables(const TomlValue& root, const Topology& topology, NetworkSettings& settings) {
  read_link(root.table_or_empty("link"), topology, settings);
  read_switch(root.table_or_empty("switch"), topology, settings);
  root.table_or_empty("routing").allow_keys({"policy"});
  root.table_or_empty("routing").choice_or("policy", 0, {"SimAiEcmp"});
}

std::uint16_t read_transport(const TomlValue& owner, NetworkSettings& settings, Notes& notes) {
  if (const TomlValue* type = owner.find("flow_type"); type != nullptr && type->choice({"RoCE", "TCP"}) == 1)
    type->refuse("TCP flows are not modelled; use \"RoCE\"");
  note_no_effect(owner, "priority", kClassKeys, notes);
  note_no_effect(owner, "issue_ordinal", "source ports are numbered in the order of launch, as in SimAI",
                 notes);
  const TomlValue& traffic = owner.table_or_empty("traffic");
  traffic.allow_keys(
      {"size", "initial_delay", "arr_dist", "pkt_size_dist", "dcqcn", "roce", "class", "ack_class"});
  note_no_effect(traffic, "arr_dist", "a queue pair sends as fast as its rate and window allow", notes);

  Transport transport = settings.transports.front();
  if (const TomlValue* sizes = traffic.find("pkt_size_dist")) {
    sizes->allow_keys({"type", "low", "high"});
    sizes->choice_or("type", 0, {"Uniform", "DiscreteUniform"});
    transport.payload_bytes =
        static_cast<std::uint32_t>(sizes->at("low").integer(kMinPayloadBytes, kMaxPayloadBytes));
    if (sizes->at("high").integer(0, INT64_MAX) != transport.payload_bytes)
      sizes->refuse("RoCE packets have one size; make low and high equal");
  }
  transport.traffic_class = static_cast<std::uint8_t>(traffic.integer_or("class", 0, 0, kMaxTrafficClass));
  transport.ack_class = static_cast<std::uint8_t>(
      traffic.integer_or("ack_class", transport.traffic_class, 0, kMaxTrafficClass));
  read_dcqcn(traffic.table_or_empty("dcqcn"), transport.dcqcn, notes);
  read_roce(traffic.table_or_empty("roce"), transport, notes);

  auto known = std::find(settings.transports.begin(), settings.transports.end(), transport);
  if (known == settings.transports.end()) {
    if (settings.transports.size() == kMaxTransports)
      traffic.refuse(fmt::format("is past the limit of {} different transport settings", kMaxTransports));
    known = settings.transports.insert(known, transport);
  }
  return static_cast<std::uint16_t>(known - settings.transports.begin());
}

}  // namespace cnuas::predict
