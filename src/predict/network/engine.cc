#include "predict/network/engine.h"

namespace cnuas::predict {
namespace {

// Below this much work in a window, meeting the other threads costs more than they save.
constexpr std::uint64_t kLoneWorkWorthSharing = 500;

}  // namespace

Engine::Engine(const Topology& topology, const NetworkSettings& settings, const EngineOptions& options)
    : topology_(topology),
      settings_(settings),
      router_(topology),
      ports_by_node_(topology.ports_by_node()),
      table_{.transports = settings.transports},
      layout_(lay_out(topology, settings, options.workers, table_)),
      pool_(options.workers),
      rounds_(pool_, layout_),
      joined_(table_, &rounds_, options.shortcuts),
      failures_(settings.failures) {
  if (settings.nccl) {
    router_.follow_nccl(settings.seed);
    nvlink_.emplace(topology, wiring_.emplace(topology), static_cast<std::uint32_t>(layout_.stations.size()));
  }
  for (Transport& transport : table_.transports) {
    if (settings.routing != Routing::kEcmp && transport.recovery == Recovery::kGoBackN)
      transport.recovery = Recovery::kOutOfOrder;
    transport.patient_as_nccl = settings.nccl.has_value();
    if (!transport.window_bytes && !settings.nccl)
      transport.window_bytes = router_.largest_bdp(transport.payload_bytes);
  }
  reset_forwarding();
  std::stable_sort(failures_.begin(), failures_.end(),
                   [](const LinkFailure& a, const LinkFailure& b) { return a.time < b.time; });
  for (std::uint32_t index = 0; index < layout_.stations.size(); ++index) {
    Station& station = layout_.stations[index];
    const bool sampled =
        options.keep_history &&
        std::any_of(station.ports().begin(), station.ports().end(),
                    [&](const PortDetails& port) { return !topology.is_nvlink(topology.link_of(port.id)); });
    // An episode has no history to give.
    const auto design = options.shortcuts && !sampled ? std::optional(layout_.designs[index]) : std::nullopt;
    slots_.push_back({.lone = LoneStation(station, table_, design, options.shortcuts), .sampled = sampled});
    if (!sampled) continue;
    for (const PortDetails& port : station.ports()) history_.ports.push_back(port.id);
  }
}

Nanos Engine::next_failure() const {
  return failures_done_ < failures_.size() ? failures_[failures_done_].time.count() : kNoTime;
}

Nanos Engine::next_activity() const {
  Nanos next = std::min(joined_.next_activity(), open_flows_ > 0 ? next_failure() : kNoTime);
  if (!launched_.empty()) next = std::min(next, flow(launched_.front()).start);
  if (nvlink_) next = std::min(next, nvlink_->next_activity());
  if (!held_.empty()) next = std::min(next, held_.front().time);
  for (const std::uint32_t station : busy_) next = std::min(next, slots_[station].lone.next_activity());
  return next;
}

const std::vector<Notice>& Engine::advance(Nanos until) {
  if (until > Moment::kLatest - kMaxDuration)
    throw InputError("the run goes on past the limit of {} of simulated time",
                     format_time(Moment::kLatest - kMaxDuration));
  remember_rates(kNoTime);
  given_remembered_ = 0;
  for (const Notice& notice : given_) {
    if (notice.kind != Notice::Kind::kAcknowledged) continue;
    release(notice.flow);
    if (const FlowId whole = flow(notice.flow).whole; whole != kNoFlow) release(whole);
  }
  given_.clear();
  for (Nanos stop = 0; (stop = std::min(next_failure(), history_.next_sample())) < until;) {
    run_to(stop);
    if (stop == history_.next_sample()) sample();
    if (stop == next_failure()) fail_links();
  }
  run_to(until);

  std::stable_sort(held_.begin(), held_.end(), [](const Notice& a, const Notice& b) {
    return a.time != b.time ? a.time < b.time : a.station < b.station;
  });
  const auto later =
      std::partition_point(held_.begin(), held_.end(), [&](const Notice& n) { return n.time < until; });
  given_.assign(held_.begin(), later);
  held_.erase(held_.begin(), later);
  for (const Notice& notice : given_) {
    if (notice.kind != Notice::Kind::kAcknowledged) continue;
    Flow& done = table_.flows[notice.flow];
    done.open = false;
    --open_flows_;
    count_packets(traffic_, done.message, table_.senders[notice.flow].packets);
  }
  return settings_.queue_pairs == 1 ? given_ : notices_of_whole_messages();
}

const std::vector<Notice>& Engine::notices_of_whole_messages() {
  told_.clear();
  for (Notice notice : given_) {
    if (const FlowId whole = flow(notice.flow).whole; whole != kNoFlow) {
      Flow& message = table_.flows[notice.flow = whole];
      if (--(notice.kind == Notice::Kind::kSent ? message.parts_unsent : message.parts_unacknowledged) != 0)
        continue;
    }
    told_.push_back(notice);
  }
  return told_;
}

void Engine::run_to(Nanos until) {
  const Nanos first_start = launched_.empty() ? kNoTime : flow(launched_.front()).start;
  while (!launched_.empty() && flow(launched_.front()).start < until) admit(launched_.pop(), first_start);

  if (nvlink_) nvlink_->advance(until, held_);
  run_lone_stations(until);
  if (!joined_.stations().empty()) {
    joined_.advance(until);
    for (Station* station : joined_.stations()) collect(station->notices(), *station);
    if (joined_.idle()) {
      for (const Station* station : joined_.stations())
        slots_[station - layout_.stations.data()].joined = false;
      joined_.clear();
      fabric_is_joined_ = false;
    }
  }
  now_ = until;
}

// `earliest` is the start of the window's first flow. Joined stations all have to stand at one time.
void Engine::admit(FlowId id, Nanos earliest) {
  const Flow& admitted = flow(id);
  const std::uint32_t station = admitted.data.station;
  ++traffic_.flows;
  if (nvlink_ && on_nvlink(admitted.message)) {
    nvlink_->advance(admitted.start, held_);
    nvlink_->start(admitted.start, id, admitted.message);
  }
  if (station == kNoStation) return;
  if (admitted.crosses_stations) join_stations_of(id, earliest);
  if (slots_[station].joined) {
    joined_.settle(earliest);
    layout_.stations[station].add_flow(id, admitted.start);
  } else {
    slots_[station].lone.add_flow(id);
    list_as_busy(station);
  }
}

void Engine::join_stations_of(FlowId id, Nanos time) {
  for_each_port(flow(id), [&](PortId port) { join(layout_.places[port].station, time); });
  if (!table_.senders[id].route.is_chosen_on_the_way() || std::exchange(fabric_is_joined_, true)) return;
  for (PortId port = 0; port < topology_.ports(); ++port) {
    if (layout_.port(port).peer == PortDesign::kRemote) join(layout_.places[port].station, time);
  }
}

void Engine::join(std::uint32_t station, Nanos time) {
  joined_.settle(time);
  Slot& slot = slots_[station];
  if (slot.joined) return;
  slot.lone.settle(time);
  collect(slot.lone.notices(), layout_.stations[station]);
  slot.lone.suspend();
  slot.joined = true;
  joined_.add(layout_.stations[station]);
}

void Engine::list_as_busy(std::uint32_t station) {
  if (!std::exchange(slots_[station].listed, true)) busy_.push_back(station);
}

void Engine::run_lone_stations(Nanos until) {
  const auto work = [this] {
    std::uint64_t done = 0;
    for (const std::uint32_t station : busy_) done += layout_.stations[station].work_done();
    return done;
  };
  const std::uint64_t work_before = pool_.size() > 1 ? work() : 0;
  const auto run_share = [&](unsigned first, unsigned stride) {
    for (std::size_t i = first; i < busy_.size(); i += stride) slots_[busy_[i]].lone.advance(until, nullptr);
  };
  // Those that simulate go first, so that those that follow them find this window recorded.
  if (lone_work_worth_sharing_ && busy_.size() > 1) {
    pool_.run([&](unsigned worker) { run_share(worker, pool_.size()); });
  } else {
    run_share(0, 1);
  }
  for (const std::uint32_t station : busy_) {
    LoneStation& lone = slots_[station].lone;
    lone.advance(until, &library_);
    collect(lone.notices(), layout_.stations[station]);
    slots_[station].listed = !lone.idle();
  }
  lone_work_worth_sharing_ = pool_.size() > 1 && work() - work_before >= kLoneWorkWorthSharing;
  std::erase_if(busy_, [this](std::uint32_t station) { return !slots_[station].listed; });
}

void Engine::collect(std::vector<Notice>& notices, Station& station) {
  for (const Notice& notice : notices)
    held_.emplace_back(notice).station = static_cast<std::uint32_t>(&station - layout_.stations.data());
  notices.clear();
  for (const FlowId id : station.released_flows()) release(id);
  station.released_flows().clear();
}

void Engine::settle() {
  joined_.settle(now_);
  for (std::uint32_t station = 0; station < slots_.size(); ++station) {
    if (slots_[station].joined) continue;
    slots_[station].lone.settle(now_);
    collect(slots_[station].lone.notices(), layout_.stations[station]);
  }
}

// After stations were changed from outside, some that were idle may not be.
void Engine::resume_stations() {
  settle();
  for (std::uint32_t station = 0; station < slots_.size(); ++station) {
    if (!slots_[station].lone.idle()) list_as_busy(station);
  }
}

std::vector<History::Stretch> Engine::recent_stretch() const {
  std::vector<History::Stretch> row;
  row.reserve(history_.ports.size());
  for (const PortId id : history_.ports) {
    const Layout::Place& place = layout_.places[id];
    const PortCounters recent = layout_.stations[place.station].recent_counters(place.port);
    row.push_back({recent.wire_bytes, recent.peak_queue_bytes});
  }
  return row;
}

void Engine::sample() {
  joined_.settle(now_);
  for (const std::uint32_t station : busy_) {
    if (slots_[station].sampled) slots_[station].lone.settle(now_);
  }
  history_.add_row(recent_stretch());
  for (std::uint32_t station = 0; station < slots_.size(); ++station) {
    if (slots_[station].sampled) layout_.stations[station].bank_counters(true);
  }
}

History Engine::history(Nanos end) const {
  History closed = history_;
  if (!closed.ports.empty()) closed.close(recent_stretch(), end);
  return closed;
}

std::vector<PortCounters> Engine::port_counters() const {
  std::vector<PortCounters> counters;
  counters.reserve(layout_.places.size());
  for (const Layout::Place& place : layout_.places)
    counters.push_back(layout_.stations[place.station].total_counters(place.port));
  if (nvlink_) nvlink_->count(counters);
  return counters;
}

std::uint64_t Engine::work_done() const {
  std::uint64_t work = 0;
  for (const Station& station : layout_.stations) work += station.work_done();
  return work;
}

void Engine::archive(Archive& archive) {
  std::vector<std::pair<std::uint32_t, std::uint16_t>> source_ports;
  source_ports.reserve(pairs_.size());
  for (const auto& [key, pair] : pairs_) source_ports.emplace_back(key, pair.next_source_port);
  std::sort(source_ports.begin(), source_ports.end());
  std::vector<std::uint32_t> joined;
  for (const Station* station : joined_.stations())
    joined.push_back(static_cast<std::uint32_t>(station - layout_.stations.data()));
  History history = history_;

  archive(now_, table_.flows, table_.senders, table_.receivers, table_.extensions, table_.long_routes,
          source_ports, free_flows_, launched_, launches_, open_flows_, held_, given_, failures_done_,
          traffic_, joined, history);
  for (Station& station : layout_.stations) archive(station);
  if (nvlink_) {
    archive(*nvlink_, given_remembered_);
    archive.as_list<std::pair<std::uint64_t, Dcqcn>>(slowed_connections_);
    archive.as_list<std::pair<std::uint64_t, Controllers>>(last_controllers_);
  }
  if (!archive.restoring()) return;

  if (history.ports == history_.ports) {
    history_ = std::move(history);
  } else if (!history_.ports.empty()) {
    throw InputError(
        "this checkpoint holds no history of the links, which a report needs; "
        "resume without --report, or make the checkpoint with it");
  }
  for (const auto& [key, port] : source_ports) pairs_[key].next_source_port = port;
  for (std::size_t done = 0; done < failures_done_; ++done) {
    const std::uint32_t link = failures_[done].link;
    if (failures_[done].kind == LinkFailure::Kind::kForGood) router_.remove_link(link);
    for (const PortId port : {2 * link, 2 * link + 1})
      slots_[layout_.places[port].station].lone.leave_episodes();
  }
  reset_forwarding();
  for (Station& station : layout_.stations) station.restart_at(now_);
  for (const std::uint32_t station : joined) join(station, now_);
  resume_stations();
}

}  // namespace cnuas::predict
