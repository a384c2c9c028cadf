#include "predict/estimate/referee.h"

#include <algorithm>

namespace cnuas::predict {
namespace {

// It owns the real exchange, if the referee wants one.
class RefereedExchange final : public Exchange, private Exchange::Owner {
 public:
  RefereedExchange(const Setting& setting, Referee& referee, std::uint32_t operation_index)
      : Exchange(setting),
        referee_(referee),
        absent_(operation().pattern == Pattern::kSendRecv ? 1 : group().size()),
        unfinished_(absent_),
        meeting_{operation_index, setting.group_index, {group().ranks.data(), absent_}} {
    for (std::uint32_t member = 0; member < group().size(); ++member) expect(member, 1);
  }

  void on_launched(const Tag& tag) override { real_->on_launched(tag); }
  void on_sent(const Tag& tag) override { real_->on_sent(tag); }
  void on_acknowledged(const Tag& tag) override { real_->on_acknowledged(tag); }

 private:
  void on_start(std::uint32_t member) override {
    const bool awaited = member < meeting_.members.size();
    const bool begins = awaited && --absent_ == 0;
    if (begins) meeting_.begin = now();
    if (!decided_) {
      come_.push_back(member);
      // Only NCCL's members all wait for the last before they send.
      if (begins || (awaited && (setting().nccl == nullptr || operation().as_written))) decide();
    } else if (real_) {
      real_->start(member);
    } else if (!awaited) {
      referee_.on_received(meeting_, group().ranks[member]);
    }
    if (!begins || real_) return;
    hold_until(now() + referee_.predict(meeting_));
    if (come_.size() > meeting_.members.size()) referee_.on_received(meeting_, group().ranks.back());
    for (std::uint32_t each = 0; each < group().size(); ++each) count_down(each);
  }

  void decide() {
    decided_ = true;
    if (!referee_.simulates(meeting_, now())) return;
    Setting inner = setting();
    inner.owner = this;
    real_ = make(inner);
    for (const std::uint32_t member : come_) real_->start(member);
  }

  void release(Nanos launch_delay, const Message& message) override {
    setting().owner->release(launch_delay, message);
  }
  Nanos now() const override { return setting().owner->now(); }
  void complete(std::uint32_t /*exchange*/, std::uint32_t member, Nanos not_before) override {
    if (member >= meeting_.members.size()) {
      referee_.on_received(meeting_, group().ranks[member]);
    } else if (--unfinished_ == 0) {
      referee_.on_simulated(meeting_, std::max(now(), not_before));
    }
    hold_until(not_before);
    count_down(member);
  }

  Referee& referee_;
  std::uint32_t absent_;
  std::uint32_t unfinished_;
  Meeting meeting_;
  bool decided_ = false;
  std::vector<std::uint32_t> come_;  // before the decision
  std::unique_ptr<Exchange> real_;
};

}  // namespace

std::unique_ptr<Exchange> Referee::make(const Exchange::Setting& setting) {
  return std::make_unique<RefereedExchange>(
      setting, *this, static_cast<std::uint32_t>(setting.operation - plan_.operations.data()));
}

}  // namespace cnuas::predict
