// Links that are lossy, slow, flapping or failing, and slow ranks.
#include <algorithm>
#include <cmath>

#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

// For a scenario that makes links lossy and names no timer.
constexpr Duration kDefaultRetransmitTimeout = 1ms;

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

// A slowed link marks as it did before, because nobody has retuned its switches.
void slow_down(Link& link, const Faults::OnLink& fault, NetworkSettings& network) {
  const BitRate before = link.rate;
  link.rate = BitRate::bps(std::llround(static_cast<double>(before.bits_per_second()) / fault.factor));
  if (link.rate < kMinRate)
    throw InputError("{}: this leaves less than {}; lower the factor", fault.place, format_rate(kMinRate));
  if (const auto ramp = network.ecn_by_rate.find(before); ramp != network.ecn_by_rate.end())
    network.ecn_by_rate.emplace(link.rate, ramp->second);
}

void add_flaps(std::uint32_t link, const Faults::OnLink& fault, NetworkSettings& network) {
  if (fault.away < 1ns || (fault.times > 1 && fault.period <= fault.away))
    throw InputError("{}: the time away must be above zero, and shorter than the period", fault.place);
  if (fault.period > kTimeOfRun.max / fault.times)
    throw InputError("{}: these flaps go on past the limit of {}", fault.place, format_time(kMaxDuration));
  for (std::int64_t flap = 0; flap < fault.times; ++flap) {
    const Duration time = fault.fails_at + flap * fault.period;
    network.failures.push_back({time, link, LinkFailure::Kind::kGoesAway});
    network.failures.push_back({time + fault.away, link, LinkFailure::Kind::kComesBack});
  }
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
  table.allow_keys({"loss_rate", "retransmit_timeout_ns", "lossy_link", "link_down", "slow_link",
                    "flapping_link", "slow_rank"});
  Faults faults;
  if (const TomlValue* loss = table.find("loss_rate")) faults.loss = loss->number(0, 1);
  if (const TomlValue* timeout = table.find("retransmit_timeout_ns"))
    faults.retransmit_timeout = kTimer.read(*timeout);
  for (const TomlValue& link : table.list_or_empty("lossy_link")) {
    link.allow_keys({"between", "loss_rate"});
    faults.lossy_links.emplace_back(read_link_ends(link)).loss = link.at("loss_rate").number(0, 1);
  }
  for (const TomlValue& link : table.list_or_empty("link_down")) {
    link.allow_keys({"between", "time"});
    faults.failing_links.emplace_back(read_link_ends(link)).fails_at = kTimeOfRun.read(link.at("time"));
  }
  for (const TomlValue& link : table.list_or_empty("slow_link")) {
    link.allow_keys({"between", "factor"});
    faults.slow_links.emplace_back(read_link_ends(link)).factor = link.at("factor").number(1, kMaxSlowdown);
  }
  for (const TomlValue& link : table.list_or_empty("flapping_link")) {
    link.allow_keys({"between", "time", "away", "period", "times"});
    Faults::OnLink& flaps = faults.flapping_links.emplace_back(read_link_ends(link));
    flaps.fails_at = kTimeOfRun.read(link.at("time"));
    flaps.away = kTimeOfRun.read(link.at("away"));
    flaps.times = link.integer_or("times", 1, 1, kMaxFlaps);
    if (flaps.times > 1) flaps.period = kTimeOfRun.read(link.at("period"));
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
  for (const Faults::OnLink& fault : faults.lossy_links) {
    Link& link = topology.links[link_of(fault, topology, lossy_links)];
    if (network.nccl && topology.is_nvlink(link))
      throw InputError("{}: NVLink repeats a damaged packet by itself, and so loses none; use slow_link",
                       fault.place);
    link.loss = fault.loss;
  }
  std::set<std::uint32_t> slow_links;
  for (const Faults::OnLink& fault : faults.slow_links)
    slow_down(topology.links[link_of(fault, topology, slow_links)], fault, network);
  std::set<std::uint32_t> failing_links;
  for (const LinkFailure& from_conf : network.failures) failing_links.insert(from_conf.link);
  for (const Faults::OnLink& fault : faults.failing_links)
    network.failures.push_back({fault.fails_at, link_of(fault, topology, failing_links)});
  for (const Faults::OnLink& fault : faults.flapping_links)
    add_flaps(link_of(fault, topology, failing_links), fault, network);

  // Under ECMP, the flows on a link that fails start again at once. Sprayed ones have to miss their packets.
  const bool lossy = faults.full_buffers_drop || faults.loss.value_or(0) > 0 || !lossy_links.empty() ||
                     !faults.flapping_links.empty() ||
                     (network.routing != Routing::kEcmp && !network.failures.empty());
  for (Transport& transport : network.transports) {
    if (transport.retransmit_timeout == 0ns)
      transport.retransmit_timeout =
          faults.retransmit_timeout.value_or(lossy ? kDefaultRetransmitTimeout : 0ns);
  }
  for (const Faults::SlowRank& slow : faults.slow_ranks) slow_down(slow, scenario);
}

}  // namespace cnuas::predict
