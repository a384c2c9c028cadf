#include "lab/control/nic_operations.h"
#include "lab/service/handler.h"
#include "lab/service/readings.h"
#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

double seconds_since(Lab& lab, Instant then) {
  return static_cast<double>((lab.loop().scheduler().now() - then) / std::chrono::milliseconds(1)) / 1000;
}

QueuePairStatus describe_qp(const rdma::QpReport& qp, rdma::LinkLayer link_layer) {
  const ibv_qp_attr& attributes = qp.attributes;
  QueuePairStatus status{.qp = qp.number,
                         .type = qp.type == IBV_QPT_RC   ? "RC"
                                 : qp.type == IBV_QPT_UC ? "UC"
                                                         : "UD",
                         .state = std::string(rdma::name_of(attributes.qp_state)),
                         .process = qp.owner,
                         .send_psn = attributes.sq_psn,
                         .receive_psn = attributes.rq_psn,
                         .sends_in_flight = qp.sends_in_flight};
  if (qp.type != IBV_QPT_UD && attributes.qp_state >= IBV_QPS_RTR && attributes.path_mtu != 0) {
    status.peer = link_layer == rdma::LinkLayer::kEthernet
                      ? rdma::Gid::from_bytes(attributes.ah_attr.grh.dgid.raw).text()
                      : fmt::format("LID {}", attributes.ah_attr.dlid);
    status.peer_qp = attributes.dest_qp_num;
    status.mtu = 128 << attributes.path_mtu;
  }
  if (qp.dcqcn_bits_per_second != 0) status.dcqcn_bits_per_second = qp.dcqcn_bits_per_second;
  return status;
}

// All but the queue pairs.
AdapterReport report_on_adapter(Lab& lab, const Blade& blade, std::size_t index) {
  rdma::Nic& nic = *blade.adapters()[index];
  AdapterReport report{
      {describe_adapter(lab.plan(), blade, index)}, nic.port().counters(), resources_of(nic)};
  for (const auto& [space, address, port] : blade.listeners_on(nic))
    report.listeners.push_back({address, std::string(space), port});
  for (const auto& [gid, entry] : nic.port().neighbours().table())
    report.neighbours.push_back({gid.text(), entry.mac.text(), seconds_since(lab, entry.confirmed)});
  for (const rdma::Mishap& mishap : nic.mishaps()) {
    report.mishaps.push_back({seconds_since(lab, mishap.when),
                              mishap.qp == 0 ? std::nullopt : std::optional(mishap.qp), mishap.what});
  }
  return report;
}

Sliced<NicReport> report_on_blade(Request& request) {
  const Blade& blade = request.blade();
  const rdma::LinkLayer link_layer = blade.plan().settings.link_layer;
  NicReport report{blade.name()};
  std::vector<std::vector<rdma::QpReport>> qps;
  for (std::size_t index = 0; index < blade.adapters().size(); ++index) {
    report.adapters.push_back(report_on_adapter(request.lab, blade, index));
    qps.push_back(blade.adapters()[index]->qps());
    co_await request.pause();
  }
  co_await request.leave_data_thread();
  for (std::size_t index = 0; index < qps.size(); ++index) {
    for (const rdma::QpReport& qp : qps[index])
      report.adapters[index].qps.push_back(describe_qp(qp, link_layer));
  }
  for (const auto& row : kCounterTable<rdma::NicCounter>) report.meanings.emplace(row.name, row.meaning);
  co_return report;
}

}  // namespace

void add_nic_handlers(Handlers& all) { all.add("nic", report_on_blade); }

}  // namespace cnuas::lab
