#include "rdma/subnet/smp_queue.h"

#include <fmt/core.h>

namespace cnuas::rdma::subnet {
namespace {

constexpr std::size_t kMaxOnTheirWay = 128;
constexpr Patience kPatience{std::chrono::milliseconds(100), 2};

}  // namespace

SmpQueue::SmpQueue(Scheduler& scheduler, MadPort& port, OnFailure on_failure)
    : on_failure_(std::move(on_failure)),
      agent_(port,
             {.on_message =
                  [this](const MadMessage& message) {
                    const auto response = read_as<Smp>(message.bytes);
                    finish(response.header, &response.data);
                  },
              .on_timeout = [this](const MadAddress&, const MadHeader& header) { finish(header, nullptr); }}),
      pump_(scheduler, [this] { pump(); }) {}

void SmpQueue::then(std::function<void()> next) {
  next_ = std::move(next);
  // Not at once, or a run of such steps would keep the daemon from its sockets.
  pump_.arm_after(Duration(1));
}

void SmpQueue::clear() {
  waiting_.clear();
  on_their_way_.clear();
  next_ = nullptr;
}

void SmpQueue::pump() {
  for (; !waiting_.empty() && on_their_way_.size() < kMaxOnTheirWay; waiting_.pop_front()) {
    Entry& entry = waiting_.front();
    const auto transaction = static_cast<std::uint32_t>(++sent_);
    Smp smp{.header = {.management_class = MadClass::kSubnetDirected,
                       .method = entry.method,
                       .hop_count = static_cast<std::uint8_t>(entry.path.size()),
                       .transaction = transaction,
                       .attribute = entry.attribute,
                       .modifier = entry.modifier},
            .directed_source = Lid::kPermissive,
            .directed_destination = Lid::kPermissive,
            .data = entry.data};
    std::ranges::copy(entry.path, &smp.initial_path[1]);
    agent_.send({{}, {bytes_of(smp).begin(), bytes_of(smp).end()}}, kPatience);
    on_their_way_[transaction] = std::move(entry);
  }
  if (on_their_way_.empty() && next_) std::exchange(next_, nullptr)();
}

void SmpQueue::finish(const MadHeader& header, const SmpData* data) {
  const auto found = on_their_way_.extract(static_cast<std::uint32_t>(header.transaction));
  if (found.empty()) return;
  const Entry& entry = found.mapped();
  pump_.arm_at_once();
  if (data != nullptr && header.outcome() == MadStatus::kOk) return entry.done(*data);
  if (entry.optional) return;

  std::string route = "0";
  for (const PortNumber port : entry.path) route += fmt::format(",{}", port);
  clear();
  on_failure_(entry.path, fmt::format("the node at directed route {} {} attribute {:#x}", route,
                                      data == nullptr ? "was silent about" : "refused", entry.attribute));
}

}  // namespace cnuas::rdma::subnet
