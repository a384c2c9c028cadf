#include "predict/network/episodes.h"

namespace cnuas::predict {
namespace {

// These bound the library at about 100 MB.
constexpr std::size_t kMaxEntriesInLibrary = 500'000;
constexpr std::size_t kMaxEntriesInEpisode = 20'000;

void append(Episode& episode, const Episode::Entry& entry) {
  std::uint64_t hash = episode.hashes.empty() ? episode.design : episode.hashes.back();
  for (const std::uint64_t word :
       {static_cast<std::uint64_t>(entry.start), static_cast<std::uint64_t>(entry.bytes),
        static_cast<std::uint64_t>(entry.packet_gap), entry.data_route.word(), entry.ack_route.word(),
        std::uint64_t{entry.last_served} << 32 | std::uint64_t{entry.data_port} << 16 | entry.transport})
    hash = std::rotl((hash ^ word) * 0x9E37'79B9'7F4A'7C15, 29);
  episode.entries.push_back(entry);
  episode.hashes.push_back(hash);
}

}  // namespace

void EpisodeLibrary::index(const std::shared_ptr<Episode>& episode) {
  const std::size_t count = episode->entries.size();
  // The counters of an episode that has ended take about as much room as so many entries.
  entries_seen_ += count - episode->entries_indexed + episode->counters.size() / 2;
  if (entries_seen_ > kMaxEntriesInLibrary) {
    by_hash_.clear();
    entries_seen_ = 0;
  }
  // The last entry is looked at again, because the episode may since have come to hold longer after it.
  for (std::size_t prefix = std::max<std::size_t>(episode->entries_indexed, 1); prefix <= count; ++prefix) {
    if (episode->holds_until(prefix) <= episode->entries[prefix - 1].start) continue;
    std::shared_ptr<Episode>& best = by_hash_[episode->hashes[prefix - 1]];
    if (!best || best->holds_until(prefix) < episode->holds_until(prefix)) best = episode;
  }
  episode->entries_indexed = count;
}

std::shared_ptr<Episode> EpisodeLibrary::find(const Episode& wanted) const {
  const auto found = by_hash_.find(wanted.hashes.back());
  if (found == by_hash_.end()) return nullptr;
  const Episode& known = *found->second;
  const bool same = known.design == wanted.design && known.entries.size() >= wanted.entries.size() &&
                    std::equal(wanted.entries.begin(), wanted.entries.end(), known.entries.begin());
  return same ? found->second : nullptr;
}

LoneStation::LoneStation(Station& station, FlowTable& table, std::optional<std::uint32_t> design,
                         bool shortcuts)
    : station_(&station), table_(&table), design_(design), island_(table, nullptr, shortcuts) {
  island_.add(station);
  for (PortDetails& port : station.ports()) {
    if (port.lossy()) lossy_ports_.push_back(&port);
  }
}

Nanos LoneStation::next_activity() const {
  if (mode_ == Mode::kIdle) return kNoTime;
  if (mode_ == Mode::kSimulating) return island_.next_activity();
  // An episode that is being recorded is never behind its followers, so its frontier is not their concern.
  Nanos next = std::min(followed_->length, followed_->being_recorded ? kNoTime : followed_->known_until);
  if (flows_.size() < followed_->entries.size())
    next = std::min(next, followed_->entries[flows_.size()].start);
  if (outcomes_given_ < followed_->outcomes.size())
    next = std::min(next, followed_->outcomes[outcomes_given_].raised);
  return next == kNoTime ? kNoTime : origin_ + next;
}

void LoneStation::advance(Nanos until, EpisodeLibrary* library) {
  while (true) {
    const Nanos stop = inbox_.empty() ? until : table_->flows[inbox_.front()].start;
    if (mode_ == Mode::kFollowing) {
      if (library == nullptr) return;
      follow(stop, *library);
    }
    if (mode_ == Mode::kSimulating) simulate(stop);
    if (inbox_.empty()) break;
    if (mode_ == Mode::kIdle) begin(stop);
    if (mode_ == Mode::kSimulating) island_.settle(stop);
    while (!inbox_.empty() && table_->flows[inbox_.front()].start == stop) enter(inbox_.pop());
  }
  if (library == nullptr) return;
  for (const std::shared_ptr<Episode>& episode : to_index_) library->index(episode);
  to_index_.clear();
  if (recording_) library->index(recording_);
}

void LoneStation::begin(Nanos time) {
  mode_ = design_ ? Mode::kFollowing : Mode::kSimulating;
  outcomes_given_ = 0;
  if (!design_) return;
  origin_ = time;
  flows_.clear();
  own_.design = *design_;
  own_.entries.clear();
  own_.hashes.clear();
  last_served_at_origin_.clear();
  for (const Rota& rota : station_->rotas()) last_served_at_origin_.push_back(rota.last_served());
}

void LoneStation::enter(FlowId flow) {
  Flow& details = table_->flows[flow];
  if (mode_ == Mode::kSimulating) {
    station_->add_flow(flow, details.start);
    if (recording_ && recording_->entries.size() >= kMaxEntriesInEpisode) stop_recording();
    if (!recording_) return;
  }
  const Sender& sender = table_->senders[flow];
  const Episode::Entry entry{
      .start = details.start - origin_,
      .bytes = details.message.bytes,
      .packet_gap = sender.packet_gap,
      .data_route = details.data.route,
      .ack_route = details.acks.route,
      .last_served = last_served_at_origin_[station_->queue_of(sender.port, sender.traffic_class)],
      .data_port = details.data.port,
      .ack_port = details.acks.port,
      .transport = details.message.transport};
  details.entry = static_cast<std::uint32_t>(flows_.size());
  flows_.push_back(flow);
  append(recording_ ? *recording_ : own_, entry);
  if (followed_ && (details.entry >= followed_->entries.size() || followed_->entries[details.entry] != entry))
    followed_ = nullptr;
}

void LoneStation::follow(Nanos until, const EpisodeLibrary& library) {
  const Nanos offset = until - origin_;
  const auto holds = [&] {
    return followed_ && followed_->holds_until(flows_.size()) >= offset && would_lose_nothing(*followed_);
  };
  if (!holds()) followed_ = library.find(own_);
  if (!holds()) return start_simulating();

  const std::vector<Episode::Outcome>& outcomes = followed_->outcomes;
  for (; outcomes_given_ < outcomes.size() && outcomes[outcomes_given_].raised < offset; ++outcomes_given_) {
    const Episode::Outcome& outcome = outcomes[outcomes_given_];
    notices_.push_back({.time = origin_ + outcome.time,
                        .raised = origin_ + outcome.raised,
                        .flow = flows_[outcome.entry],
                        .kind = outcome.kind});
  }
  if (followed_->length > offset) return;

  station_->add_counters(followed_->counters);
  for (const Episode::Entry& entry : own_.entries) {
    const std::uint32_t rota =
        station_->queue_of(entry.data_port, table_->transports[entry.transport].traffic_class);
    station_->rotas()[rota].set_last_served(followed_->last_served[rota]);
  }
  for (std::size_t i = 0; i < lossy_ports_.size(); ++i)
    lossy_ports_[i]->before_loss -= followed_->packets_risked[i];
  station_->released_flows().insert(station_->released_flows().end(), flows_.begin(), flows_.end());
  followed_ = nullptr;
  mode_ = Mode::kIdle;
}

bool LoneStation::would_lose_nothing(const Episode& episode) const {
  return std::ranges::equal(episode.packets_risked, lossy_ports_, std::less_equal<>(), {},
                            &PortDetails::before_loss);
}

void LoneStation::start_simulating() {
  mode_ = Mode::kSimulating;
  followed_ = nullptr;
  recording_ = std::make_shared<Episode>(own_);
  irregularities_at_origin_ = station_->irregularities();
  island_.settle(origin_);
  station_->bank_counters();
  before_loss_at_origin_.clear();
  for (const PortDetails* port : lossy_ports_) before_loss_at_origin_.push_back(port->before_loss);
  for (const FlowId flow : flows_) station_->add_flow(flow, table_->flows[flow].start);
}

void LoneStation::simulate(Nanos until) {
  island_.advance(until);
  collect_notices();
  if (recording_) recording_->known_until = until - origin_;
  if (!station_->idle()) return;
  mode_ = Mode::kIdle;
  if (!recording_) return;
  recording_->known_until = kNoTime;
  recording_->length = station_->last_event() + 1 - origin_;
  for (PortIndex port = 0; port < station_->port_count(); ++port)
    recording_->counters.push_back(station_->recent_counters(port));
  for (const Rota& rota : station_->rotas()) recording_->last_served.push_back(rota.last_served());
  for (std::size_t i = 0; i < lossy_ports_.size(); ++i)
    recording_->packets_risked.push_back(before_loss_at_origin_[i] - lossy_ports_[i]->before_loss);
  stop_recording();
}

void LoneStation::collect_notices() {
  if (recording_ && station_->irregularities() != irregularities_at_origin_) stop_recording();
  for (const Notice& notice : station_->notices()) {
    if (recording_) {
      recording_->outcomes.push_back(
          {notice.time - origin_, notice.raised - origin_, table_->flows[notice.flow].entry, notice.kind});
    }
    if (outcomes_given_ > 0) {
      --outcomes_given_;
    } else {
      notices_.push_back(notice);
    }
  }
  station_->notices().clear();
}

void LoneStation::stop_recording() {
  recording_->being_recorded = false;
  to_index_.push_back(std::exchange(recording_, nullptr));
}

void LoneStation::settle(Nanos time) {
  if (mode_ == Mode::kFollowing) start_simulating();
  if (recording_) stop_recording();
  island_.settle(time);
  collect_notices();
  for (; !inbox_.empty(); inbox_.pop())
    station_->add_flow(inbox_.front(), table_->flows[inbox_.front()].start);
  mode_ = station_->idle() ? Mode::kIdle : Mode::kSimulating;
}

}  // namespace cnuas::predict
