#include "rdma/switch/commands.h"

#include "base/record_table.h"
#include "rdma/fabric/setting.h"

namespace cnuas::rdma {
namespace {

std::string render_ports(const SwitchPorts& result) {
  Table table{"PORT", "TO", "LINK", "MODE", "VLAN", "TAGGED", "RX", "TX", "DROPS", "NOTES"};
  for (const PortOverview& port : result.ports) {
    std::string notes;
    if (port.console) notes += ", console";
    if (port.mirrored) notes += ", mirrored";
    if (port.blocked) notes += ", blocked";
    table.add({port.port, port.label, port.link, port.mode, port.untagged, port.tagged, port.rx_frames,
               port.tx_frames, port.drops, notes.erase(0, 2)});
  }
  return table.text();
}

std::string render_counters(const SwitchPortCounters& result) {
  Table table{"PORT", "COUNTER", "VALUE", "MEANING"};
  for (const PortCounters& port : result.ports) {
    for (const auto& [counter, name, meaning] : kCounterTable<SwitchCounter>) {
      if (port.counters[counter] != 0) table.add({port.port, name, port.counters[counter], meaning});
    }
  }
  return table.empty() ? "Every counter is zero.\n" : table.text();
}

std::string render_dcb(const SwitchDcb& result) {
  Table table{"PORT", "TO",  "RATE",    "QUEUE KiB", "PFC",    "PAUSE KiB",
              "ETS",  "ECN", "MIN KiB", "MAX KiB",   "CHANCE", "DCQCN"};
  for (const auto& [port, label, dcb] : result.ports) {
    table.add({port, label, dcb.rate, dcb.queue_kib, dcb.pfc, dcb.pause_kib, dcb.ets, dcb.ecn,
               dcb.ecn_min_kib, dcb.ecn_max_kib, dcb.ecn_probability, dcb.dcqcn});
  }
  return table.text();
}

std::string render_queues(const SwitchQueues& result) {
  Table table{"PORT", "PRIORITY", "QUEUED", "PEAK", "SENT", "MARKED", "DROPPED", "PAUSED", "PAUSING"};
  for (const QueuedPort& port : result.ports) {
    for (const auto& [priority, queue] : port.queues) {
      table.add({port.dcb.port, priority, queue.queued_bytes, queue.peak_bytes, queue.sent_bytes,
                 queue.marked_frames, queue.dropped_frames, queue.paused, queue.pausing});
    }
  }
  return table.empty() ? "No queue has been used; only a port with a rate or PFC has them.\n" : table.text();
}

std::string render_addresses(const SwitchAddresses& result) {
  Table table{"VLAN", "MAC", "PORT", "AGE (s)"};
  for (const LearntAddress& address : result.addresses)
    table.add({address.vlan, address.mac, address.port, address.age_seconds});
  return table.empty() ? "No addresses have been learnt.\n" : table.text();
}

std::vector<SwitchCommand> describe_commands() {
  using Kind = Parameter::Kind;
  const Parameter port{"PORT", "the port, counting from 0", Kind::kInteger, true};
  const Parameter one_port{"--port", "only this port", Kind::kInteger};
  std::vector<Parameter> dcb{one_port};
  dcb.insert(dcb.end(), dcb_settings().begin(), dcb_settings().end());
  const ResultType ports = rendered_by(render_ports);
  const ResultType addresses = rendered_by(render_addresses);
  return {{"ports", "Show each port's link, settings and traffic.", {one_port}, false, ports},
          {"counters",
           "Show the counters, with the reason for every drop.",
           {one_port},
           false,
           rendered_by(render_counters)},
          {"fdb", "Show the MAC addresses that have been learnt.", {}, false, addresses},
          {"flush", "Forget the MAC addresses that have been learnt.", {}, true, addresses},
          {"link",
           "Take a port's link up or down.",
           {port, {"STATE", "up or down", Kind::kText, true}},
           true,
           ports},
          {"mode",
           "Choose what a port carries.",
           {port, {"MODE", "auto, ethernet or infiniband", Kind::kText, true}},
           true,
           ports},
          {"mirror",
           "Copy a port's traffic to the console port.",
           {port, {"STATE", "on or off", Kind::kText, true}},
           true,
           ports},
          {"vlan",
           "Set a port's VLANs.",
           {port,
            {"--untagged", "the VLAN of frames without a tag", Kind::kInteger},
            {"--tagged", "the tagged VLANs: all, none, or a list such as 10,20", Kind::kText}},
           true,
           ports},
          {"dcb", "Show or set ports' rates, PFC, ETS, ECN and DCQCN.", dcb, true, rendered_by(render_dcb)},
          {"queues",
           "Show the bytes in each port's queues, by priority.",
           {one_port},
           false,
           rendered_by(render_queues)}};
}

}  // namespace

const std::vector<SwitchCommand>& switch_commands() {
  static const std::vector<SwitchCommand> kAll = describe_commands();
  return kAll;
}

DcbSettings describe_dcb(const Dcb& dcb) {
  return {.rate = rate_text(dcb.rate),
          .bits_per_second = dcb.rate.bits_per_second(),
          .queue_kib = dcb.queue.in_kib(),
          .pfc = priorities_text(dcb.pfc),
          .pause_kib = dcb.pause.in_kib(),
          .ets = shares_text(dcb.ets),
          .ecn = priorities_text(dcb.ecn),
          .ecn_min_kib = dcb.ecn_min.in_kib(),
          .ecn_max_kib = dcb.ecn_max.in_kib(),
          .ecn_probability = dcb.ecn_probability,
          .dcqcn = dcb.dcqcn ? "on" : "off"};
}

}  // namespace cnuas::rdma
