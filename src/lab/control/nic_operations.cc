#include "lab/control/nic_operations.h"

#include <fmt/core.h>

#include "base/record_table.h"
#include "lab/control/operation.h"

namespace cnuas::lab {
namespace {

// Programs and Wireshark print these in hexadecimal, and people search for what they have seen there.
Cell in_hex(std::optional<std::uint32_t> number) { return number ? fmt::format("{:#08x}", *number) : "-"; }

Table port_table(const AdapterStatus& adapter) {
  const PlannedAdapter& planned = adapter.planned;
  const bool is_roce = planned.link_layer == "roce";
  Table table{"LINK LAYER", "STATE", "MTU", is_roce ? "MAC" : "LID", "GIDS", "SWITCH", "PORT"};
  table.add({planned.link_layer, adapter.state, planned.mtu, is_roce ? Cell(planned.mac) : Cell(adapter.lid),
             adapter.gids, planned.switch_, planned.port});
  return table;
}

std::string render_adapter(const AdapterReport& adapter) {
  // Counters of trouble are shown only when there has been some.
  Table counters{"COUNTER", "VALUE", "MEANING"};
  for (const auto& [counter, name, meaning] : kCounterTable<rdma::NicCounter>) {
    if (counter <= rdma::NicCounter::kRxBytes || adapter.counters[counter] != 0)
      counters.add({name, adapter.counters[counter], meaning});
  }
  Table resources{"PDS", "MEMORY KEYS", "CQS", "SRQS", "QPS", "ADDRESS HANDLES"};
  const Resources& used = adapter.resources;
  resources.add({used.pds, used.memory_keys, used.cqs, used.srqs, used.qps, used.address_handles});
  Table qps{"QP",      "TYPE", "STATE",    "PROCESS",     "PEER",
            "PEER QP", "MTU",  "SEND PSN", "RECEIVE PSN", "SENDS IN FLIGHT"};
  for (const QueuePairStatus& qp : adapter.qps) {
    qps.add({in_hex(qp.qp), qp.type, qp.state, qp.process, qp.peer, in_hex(qp.peer_qp), qp.mtu,
             in_hex(qp.send_psn), in_hex(qp.receive_psn), qp.sends_in_flight});
  }
  Table listeners{"RDMA CM LISTENER", "PORT SPACE", "PORT"};
  for (const CmListener& each : adapter.listeners)
    listeners.add({each.rdma_cm_listener, each.port_space, each.port});
  Table neighbours{"NEIGHBOUR", "MAC", "SECONDS AGO"};
  for (const KnownNeighbour& each : adapter.neighbours)
    neighbours.add({each.neighbour, each.mac, each.seconds_ago});
  Table mishaps{"SECONDS AGO", "QP", "FAILURE"};
  for (const RecentMishap& each : adapter.mishaps)
    mishaps.add({each.seconds_ago, in_hex(each.qp), each.mishap});

  std::string text = port_table(adapter.status).text();
  for (const Table* table : {&counters, &resources, &qps, &listeners, &neighbours, &mishaps}) {
    if (!table->empty()) text += "\n" + table->text();
  }
  return text;
}

std::string render_nic_report(const NicReport& report) {
  std::string text;
  for (const AdapterReport& adapter : report.adapters) {
    text += fmt::format("{}== {} {} ==\n{}", text.empty() ? "" : "\n", report.blade,
                        adapter.status.planned.device, render_adapter(adapter));
  }
  return text;
}

}  // namespace

void add_nic_operations(std::vector<Operation>& all) {
  all.push_back({.name = "nic",
                 .summary = "Show a blade's adapters: counters, queue pairs, neighbours and recent failures",
                 .parameters = {blade_parameter()},
                 .result = rendered_by(render_nic_report),
                 .scope = Scope::kBlade});
}

}  // namespace cnuas::lab
