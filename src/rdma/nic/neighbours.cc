#include "rdma/nic/neighbours.h"

#include <algorithm>

namespace cnuas::rdma {
namespace {

using std::chrono::milliseconds;

constexpr int kTimesToAsk = 5;
constexpr milliseconds kPatience(200);
// After this an entry is asked for again, so that a peer which has gone gives ETIMEDOUT.
constexpr std::chrono::seconds kEntryLifetime(30);
// Twice the largest lab, so that a sender of made-up addresses cannot use up our memory.
constexpr std::size_t kMaxEntries = 1 << 17;

}  // namespace

Neighbours::Neighbours(Scheduler& scheduler, const MacAddress& own_mac, const std::vector<Gid>& own_gids,
                       std::function<void(Frame)> send)
    : scheduler_(scheduler), own_mac_(own_mac), own_gids_(own_gids), send_(std::move(send)) {}

bool Neighbours::is_ours(const Gid& gid) const { return std::ranges::count(own_gids_, gid) != 0; }

std::optional<MacAddress> Neighbours::known(const Gid& gid) const {
  if (gid.is_multicast()) return multicast_mac_of(gid);
  if (is_ours(gid)) return own_mac_;
  const auto found = table_.find(gid);
  if (found == table_.end() || scheduler_.now() - found->second.confirmed > kEntryLifetime)
    return std::nullopt;
  return found->second.mac;
}

Subscription Neighbours::resolve(const Gid& gid, std::function<void(Answer)> done) {
  std::unique_ptr<Question>& question = questions_[gid];
  if (!question) {
    question = std::make_unique<Question>(scheduler_, [this, gid] { ask(gid); });
    question->timer.arm_at_once();
  }
  return question->waiting.add(std::move(done));
}

void Neighbours::ask(const Gid& gid) {
  Question& question = *questions_.at(gid);
  const std::optional<MacAddress> answer = known(gid);
  if (answer || question.times_asked == kTimesToAsk) {
    finish(gid, answer);
    return;
  }
  ++question.times_asked;
  question.timer.arm_after(kPatience);
  const auto own = std::ranges::find(own_gids_, gid.is_ipv4(), &Gid::is_ipv4);
  if (own != own_gids_.end())
    send_(emit(NeighbourMessage{.sender_mac = own_mac_, .sender = *own, .target = gid}));
}

void Neighbours::receive(const NeighbourMessage& message) {
  if (!is_ours(message.target) || message.sender_mac.is_multicast()) return;
  if (message.kind == NeighbourMessage::Kind::kQuestion) {
    send_(emit(NeighbourMessage{.kind = NeighbourMessage::Kind::kAnswer,
                                .sender_mac = own_mac_,
                                .sender = message.target,
                                .target_mac = message.sender_mac,
                                .target = message.sender}));
  }
  learn(message.sender, message.sender_mac);
}

void Neighbours::learn(const Gid& gid, const MacAddress& mac) {
  if (table_.size() >= kMaxEntries) table_.clear();
  table_[gid] = {mac, scheduler_.now()};
  if (questions_.contains(gid)) finish(gid, mac);
}

void Neighbours::finish(const Gid& gid, Answer answer) {
  // Taken out first, because those who wait may ask again.
  const auto question = questions_.extract(gid);
  question.mapped()->waiting.notify(answer);
}

}  // namespace cnuas::rdma
