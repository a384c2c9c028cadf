// Lossy links, failing links and slow ranks.
#include <algorithm>

#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

// For a scenario that makes links lossy and names no timer.
constexpr Nanos kDefaultRetransmitTimeout = 1000 * kMicrosecond;

Faults::OnLink read_link_ends(const TomlValue& table) {
  const TomlValue& between = table.at("between");
  if (between.list().size() != 2) between.refuse("must be the two nodes at the link's ends");
  const auto node = [&](std::size_t end) {
    return static_cast<NodeId>(between.list()[end].integer(0, kMaxGpus + kMaxSwitches));
  };
  return {between.place(), node(0), node(1)};
}

// `taken` has the links that already have a fault of this kind.
std::uint32_t link_of(const Faults::OnLink& fault, const Topology& topology, std::set<std::uint32_t>& taken) {
  const auto link = topology.find_link(fault.one, fault.other);
  if (!link) throw InputError("{}: {}", fault.place, topology.explain_missing_link(fault.one, fault.other));
  if (!taken.insert(*link).second)
    throw InputError("{}: the link between nodes {} and {} is given twice; remove one", fault.place,
                     fault.one, fault.other);
  return *link;
}

void slow_down(const Faults::SlowRank& slow, Scenario& scenario) {
  const std::uint32_t ranks = scenario.experiment.topology.gpus;
  Plan& plan = scenario.experiment.plan;
  if (slow.rank >= ranks)
    throw InputError("{}: there is no rank {}; they go from 0 to {}", slow.place, slow.rank, ranks - 1);
  if (!plan.compute_slowdown.emplace(slow.rank, slow.factor).second)
    throw InputError("{}: rank {} is given twice; remove one", slow.place, slow.rank);
  const std::vector<Step>& steps = plan.program(slow.rank).steps;
  const auto computes = [](const Step& step) {
    return step.activity == Activity::kCompute && step.duration > 0;
  };
  if (std::none_of(steps.begin(), steps.end(), computes))
    scenario.notes.push_back(fmt::format("{}: rank {} has no compute to slow down", slow.place, slow.rank));
}

}  // namespace

Faults read_faults(const TomlValue& table) {
  table.allow_keys({"loss_rate", "retransmit_timeout_ns", "lossy_link", "link_down", "slow_rank"});
  Faults faults;
  if (const TomlValue* loss = table.find("loss_rate")) faults.loss = loss->number(0, 1);
  if (const TomlValue* timeout = table.find("retransmit_timeout_ns"))
    faults.retransmit_timeout = timeout->integer(0, kMaxComputeTime);
  for (const TomlValue& link : table.list_or_empty("lossy_link")) {
    link.allow_keys({"between", "loss_rate"});
    faults.lossy_links.emplace_back(read_link_ends(link)).loss = link.at("loss_rate").number(0, 1);
  }
  for (const TomlValue& link : table.list_or_empty("link_down")) {
    link.allow_keys({"between", "time"});
    faults.failing_links.emplace_back(read_link_ends(link)).fails_at =
        from_seconds(link.at("time").number(0, kMaxSeconds));
  }
  for (const TomlValue& slow : table.list_or_empty("slow_rank")) {
    slow.allow_keys({"rank", "factor"});
    faults.slow_ranks.push_back({slow.place(), static_cast<NodeId>(slow.at("rank").integer(0, kMaxGpus)),
                                 slow.at("factor").number(1, kMaxSlowdown)});
  }
  return faults;
}

void apply_faults(const Faults& faults, Scenario& scenario) {
  Topology& topology = scenario.experiment.topology;
  NetworkSettings& network = scenario.experiment.network;
  for (Link& link : topology.links) {
    if (faults.loss && !topology.is_nvlink(link)) link.loss = *faults.loss;
  }
  std::set<std::uint32_t> lossy_links;
  for (const Faults::OnLink& fault : faults.lossy_links)
    topology.links[link_of(fault, topology, lossy_links)].loss = fault.loss;
  std::set<std::uint32_t> failing_links;
  for (const LinkFailure& from_conf : network.failures) failing_links.insert(from_conf.link);
  for (const Faults::OnLink& fault : faults.failing_links)
    network.failures.push_back({fault.fails_at, link_of(fault, topology, failing_links)});

  const bool lossy = faults.loss.value_or(0) > 0 || !lossy_links.empty();
  for (Transport& transport : network.transports) {
    if (transport.retransmit_timeout == 0)
      transport.retransmit_timeout =
          faults.retransmit_timeout.value_or(lossy ? kDefaultRetransmitTimeout : 0);
  }
  for (const Faults::SlowRank& slow : faults.slow_ranks) slow_down(slow, scenario);
}

}  // namespace cnuas::predict
