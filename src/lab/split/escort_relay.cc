#include "lab/split/escort_relay.h"

namespace cnuas::lab::split {
namespace {

// Tickets go back in batches, so that they add no message to a round trip. This is short beside any timeout.
constexpr Duration kSweepInterval = std::chrono::milliseconds(2);
constexpr std::size_t kMostTicketsInMessage = 1024;

}  // namespace

EscortRelay::EscortRelay(Scheduler& scheduler, std::function<void(const std::vector<Ticket>&)> send_back)
    : send_back_(std::move(send_back)), sweep_(scheduler, [this] { sweep(); }) {}

EscortRelay::Ticket EscortRelay::keep(rdma::Escort escort) {
  if (!escort) return 0;
  kept_.emplace(++last_ticket_, std::move(escort));
  return last_ticket_;
}

rdma::Escort EscortRelay::deputy_for(Ticket ticket) {
  if (ticket == 0) return {};
  if (!sweep_.armed()) sweep_.arm_after(kSweepInterval);
  return deputies_.emplace_back(ticket, rdma::Escort::make()).second;
}

void EscortRelay::reset() {
  kept_.clear();
  deputies_.clear();
}

void EscortRelay::sweep() {
  std::vector<Ticket> done;
  for (const auto& [ticket, deputy] : deputies_) {
    if (deputy.is_alone()) done.push_back(ticket);
    if (done.size() == kMostTicketsInMessage) send_back_(std::exchange(done, {}));
  }
  if (!done.empty()) send_back_(done);
  std::erase_if(deputies_, [](const auto& entry) { return entry.second.is_alone(); });
  if (!deputies_.empty()) sweep_.arm_after(kSweepInterval);
}

}  // namespace cnuas::lab::split
