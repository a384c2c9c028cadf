// One group running one operation: which message may go when, and when each member is done.
#pragma once

#include <memory>

#include "predict/network/flow.h"
#include "predict/training/nccl_schedule.h"

namespace cnuas::predict {

class Exchange {
 public:
  using Tag = Message::Tag;

  // What an exchange asks for in answer to an event.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void release(Nanos launch_delay, const Message& message) = 0;
    virtual Nanos now() const = 0;
    virtual void complete(std::uint32_t exchange, std::uint32_t member, Nanos not_before) = 0;
  };
  struct Setting {
    Owner* owner = nullptr;
    std::uint32_t id = 0;
    const Operation* operation = nullptr;
    const Group* group = nullptr;
    std::uint32_t group_index = 0;
    const Topology* topology = nullptr;
    NcclScheduler* nccl = nullptr;  // under that fidelity
    Nanos send_latency = 0;
  };

  static std::unique_ptr<Exchange> make(const Setting& setting);
  virtual ~Exchange() = default;

  void start(std::uint32_t member) {
    on_start(member);
    count_down(member);
  }
  virtual void on_launched(const Tag& tag) = 0;
  virtual void on_sent(const Tag& tag) = 0;
  virtual void on_acknowledged(const Tag& tag) = 0;
  virtual void archive(Archive& archive) {
    archive(outstanding_);
    archive(not_before_);
  }

 protected:
  explicit Exchange(const Setting& setting) : setting_(setting), outstanding_(setting.group->size(), 1) {}

  virtual void on_start(std::uint32_t member) = 0;

  const Operation& operation() const { return *setting_.operation; }
  const Group& group() const { return *setting_.group; }
  const Setting& setting() const { return setting_; }

  // A member is done when it has started and has had a `count_down` for everything it was told to expect.
  void expect(std::uint32_t member, std::uint32_t events) { outstanding_[member] += events; }
  void count_down(std::uint32_t member) {
    if (--outstanding_[member] == 0) setting_.owner->complete(setting_.id, member, not_before_);
  }
  void hold_until(Nanos time) { not_before_ = std::max(not_before_, time); }
  void release(NodeId from, NodeId to, std::int64_t bytes, std::uint32_t lane, std::uint32_t step,
               Nanos launch_delay = kLaunchDelay, std::uint32_t channel = 0) const {
    setting_.owner->release(
        launch_delay,
        {from, to, bytes, operation().transport, {setting_.id, lane, step}, operation().connection(channel)});
  }

 private:
  Setting setting_;
  std::vector<std::uint32_t> outstanding_;
  Nanos not_before_ = 0;
};

// Makes a run's exchanges in place of Exchange::make, and so can time them, or predict them instead.
class ExchangeMaker {
 public:
  virtual ~ExchangeMaker() = default;
  virtual std::unique_ptr<Exchange> make(const Exchange::Setting& setting) = 0;
  // While this holds, which needs every flow to be over, the network's clock stands still. The next flow then
  // finds its connection as the last one left it.
  virtual bool pauses_network() const = 0;
};

}  // namespace cnuas::predict
