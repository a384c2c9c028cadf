// `cnuas nic`: everything that a blade's adapters know.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text_table.h"
#include "lab/service/descriptions.h"
#include "lab/service/service.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;

double seconds_since(Lab& lab, Instant then) {
  return static_cast<double>((lab.loop().scheduler().now() - then) / std::chrono::milliseconds(1)) / 1000;
}

json describe_qp(const rdma::QpReport& qp, rdma::LinkLayer link_layer) {
  const ibv_qp_attr& attributes = qp.attributes;
  json description{{"qp", qp.number},
                   {"type", qp.type == IBV_QPT_RC   ? "RC"
                            : qp.type == IBV_QPT_UC ? "UC"
                                                    : "UD"},
                   {"state", rdma::name_of(attributes.qp_state)},
                   {"process", qp.owner},
                   {"send_psn", attributes.sq_psn},
                   {"receive_psn", attributes.rq_psn},
                   {"sends_in_flight", qp.sends_in_flight}};
  if (qp.type != IBV_QPT_UD && attributes.qp_state >= IBV_QPS_RTR && attributes.path_mtu != 0) {
    description["peer"] = link_layer == rdma::LinkLayer::kEthernet
                              ? rdma::Gid::from_bytes(attributes.ah_attr.grh.dgid.raw).text()
                              : fmt::format("LID {}", attributes.ah_attr.dlid);
    description["peer_qp"] = attributes.dest_qp_num;
    description["mtu"] = 128 << attributes.path_mtu;
  }
  if (qp.dcqcn_bits_per_second != 0) description["dcqcn_bits_per_second"] = qp.dcqcn_bits_per_second;
  return description;
}

json report_on_adapter(Lab& lab, const Blade& blade, std::size_t index) {
  rdma::Nic& nic = *blade.adapters()[index];
  json report = describe_adapter(lab, blade, index);
  for (std::size_t number = 0; number < rdma::kNicCounterCount; ++number) {
    const auto counter = static_cast<rdma::NicCounter>(number);
    report["counters"][std::string(name_of(counter))] = nic.port().counters()[counter];
  }
  const rdma::ResourceCounts counts = nic.resource_counts();
  report["resources"] = {{"pds", counts.pds}, {"memory_keys", counts.memory_keys},
                         {"cqs", counts.cqs}, {"srqs", counts.srqs},
                         {"qps", counts.qps}, {"address_handles", counts.address_handles}};
  report["qps"] = report["listeners"] = report["neighbours"] = report["mishaps"] = json::array();
  for (const rdma::QpReport& qp : nic.qps())
    report["qps"].push_back(describe_qp(qp, nic.port().link_layer()));
  for (const auto& [space, address, port] : blade.listeners_on(nic))
    report["listeners"].push_back({{"rdma_cm_listener", address}, {"port_space", space}, {"port", port}});
  for (const auto& [gid, entry] : nic.port().neighbours().table()) {
    report["neighbours"].push_back({{"neighbour", gid.text()},
                                    {"mac", entry.mac.text()},
                                    {"seconds_ago", seconds_since(lab, entry.confirmed)}});
  }
  for (const rdma::Mishap& mishap : nic.mishaps()) {
    report["mishaps"].push_back({{"seconds_ago", seconds_since(lab, mishap.when)},
                                 {"qp", mishap.qp == 0 ? json() : json(mishap.qp)},
                                 {"mishap", mishap.what}});
  }
  return report;
}

json report_on_blade(Lab& lab, const json& arguments) {
  const Blade& blade = lab.blades().named(arguments["blade"].get<std::string>());
  json report{{"blade", blade.name()}};
  for (std::size_t index = 0; index < blade.adapters().size(); ++index) {
    report["adapters"].push_back(report_on_adapter(lab, blade, index));
  }
  for (std::size_t number = 0; number < rdma::kNicCounterCount; ++number) {
    const auto counter = static_cast<rdma::NicCounter>(number);
    report["meanings"][std::string(name_of(counter))] = meaning_of(counter);
  }
  return report;
}

// Counters of trouble are shown only when there has been some.
std::string render_counters(const json& counters) {
  std::vector<std::vector<std::string>> rows{{"COUNTER", "VALUE", "MEANING"}};
  for (std::size_t number = 0; number < rdma::kNicCounterCount; ++number) {
    const auto counter = static_cast<rdma::NicCounter>(number);
    const std::string name(name_of(counter));
    if (counter <= rdma::NicCounter::kRxBytes || counters[name] != 0) {
      rows.push_back({name, cell_text(counters[name]), std::string(meaning_of(counter))});
    }
  }
  return format_table(rows);
}

// Programs and Wireshark print these in hexadecimal, and people search for what they have seen there.
json with_numbers_in_hex(json rows) {
  for (json& row : rows) {
    for (const char* member : {"qp", "peer_qp", "send_psn", "receive_psn"}) {
      if (row[member].is_number()) row[member] = fmt::format("{:#08x}", row[member].get<std::uint32_t>());
    }
  }
  return rows;
}

std::string render_report(const json& report) {
  std::string text;
  const auto add_table = [&](const json& rows, const std::vector<std::string>& members) {
    if (!rows.empty()) text += "\n" + render_rows(with_numbers_in_hex(rows), members);
  };
  for (const json& adapter : report["adapters"]) {
    text += fmt::format("{}== {} {} ==\n", text.empty() ? "" : "\n", cell_text(report["blade"]),
                        cell_text(adapter["device"]));
    const bool is_roce = adapter["link_layer"] == "roce";
    text += render_rows(json::array({adapter}),
                        {"link_layer", "state", "mtu", is_roce ? "mac" : "lid", "gids", "switch", "port"});
    text += "\n" + render_counters(adapter["counters"]);
    add_table(json::array({adapter["resources"]}),
              {"pds", "memory_keys", "cqs", "srqs", "qps", "address_handles"});
    add_table(adapter["qps"], {"qp", "type", "state", "process", "peer", "peer_qp", "mtu", "send_psn",
                               "receive_psn", "sends_in_flight"});
    add_table(adapter["listeners"], {"rdma_cm_listener", "port_space", "port"});
    add_table(adapter["neighbours"], {"neighbour", "mac", "seconds_ago"});
    add_table(adapter["mishaps"], {"seconds_ago", "qp", "mishap"});
  }
  return text;
}

}  // namespace

void add_nic_operations(std::vector<Operation>& all) {
  all.push_back({"nic",
                 "Show a blade's adapters: counters, queue pairs, neighbours and recent mishaps",
                 {{"blade", "A blade's name, such as a0"}},
                 false,
                 report_on_blade,
                 render_report});
}

}  // namespace cnuas::lab
