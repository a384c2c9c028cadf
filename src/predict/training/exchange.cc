#include "predict/training/exchange.h"

#include <algorithm>
#include <cmath>

namespace cnuas::predict {
namespace {

// Rings and broadcasts. A lane is one member's place in one channel: it takes numbered messages from the lane
// before it and sends them to the lane after it. A message counts as received once it is acknowledged and its
// receive is posted.
class ChainExchange final : public Exchange {
 public:
  explicit ChainExchange(const Setting& setting) : Exchange(setting), reducing_(group().size()) {
    const std::uint32_t members = group().size();
    const bool broadcast = operation().pattern == Pattern::kBroadcast;
    // A broadcast of a few bytes cannot fill every channel.
    channels_ = static_cast<std::uint32_t>(std::min(std::ssize(group().rings), operation().bytes));
    steps_ =
        broadcast
            ? broadcast_steps()
            : static_cast<std::uint32_t>(std::lround(operation().ring_steps(members) * operation().portion));
    released_.resize(std::size_t{channels_} * members);
    lanes_.resize(released_.size());
    relay_of_.resize(released_.size());
    for (std::uint32_t channel = 0; channel < channels_; ++channel) {
      const std::vector<std::uint32_t>& ring = group().rings[channel];
      for (std::uint32_t position = 0; position < members; ++position) {
        const std::uint32_t member = ring[position];
        const std::uint32_t next = ring[(position + 1) % members];
        const Role role = !broadcast    ? Role::kRing
                          : member == 0 ? Role::kSource
                          : next == 0   ? Role::kSink
                                        : Role::kRelay;
        lanes_[lane_of(member, channel)] = {role, member, channel, position, lane_of(next, channel)};
      }
      if (operation().pxn) add_pxn_relays(channel);
    }
    for (const Lane& lane : lanes_)
      expect(lane.member, (lane.role == Role::kSource || lane.role == Role::kSink ? 1 : 2) * steps_);
  }

  void on_launched(const Tag& tag) override {
    if (lanes_[tag.lane].role != Role::kSource) post_receive(tag.lane);
  }

  void on_sent(const Tag& tag) override {
    if (lanes_[tag.lane].role == Role::kSource) send(tag.lane, tag.step + 1);
    count_down(lanes_[tag.lane].member);
  }

  void on_acknowledged(const Tag& tag) override {
    const std::uint32_t receiver = lanes_[tag.lane].next;
    if (tag.step < lanes_[receiver].posted) {
      receive(receiver, tag.step);
    } else {
      lanes_[receiver].early.push_back(tag.step);
    }
  }

  void archive(Archive& archive) override {
    Exchange::archive(archive);
    archive(released_, reducing_);
    for (Lane& lane : lanes_) archive(lane.posted, lane.early);
  }

 private:
  enum class Role : std::uint8_t {
    kRing,    // sends 0 at the start, and j + 1 on receiving j
    kRelay,   // sends j on receiving j
    kSource,  // sends j + 1 when j is sent
    kSink,
  };
  struct Lane {
    Role role = Role::kRing;
    std::uint32_t member = 0;
    std::uint32_t channel = 0;
    std::uint32_t position = 0;
    std::uint32_t next = 0;
    std::uint32_t posted = 0;          // receives
    std::vector<std::uint32_t> early;  // steps acknowledged before their receive was posted
  };

  std::uint32_t lane_of(std::uint32_t member, std::uint32_t channel) const {
    return member * channels_ + channel;
  }

  // Pieces small enough to keep the chain busy, and large enough to bear a send latency each.
  std::uint32_t broadcast_steps() const {
    constexpr std::int64_t kPieceBytes = 1 << 20;
    constexpr std::int64_t kMaxPieces = 64;
    return static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(operation().bytes / channels_ / kPieceBytes, 1, kMaxPieces));
  }

  // A hop that would change both server and rail first changes rail, over NVLink, to the member at which the
  // ring entered the server.
  void add_pxn_relays(std::uint32_t channel) {
    const std::vector<std::uint32_t>& ring = group().rings[channel];
    const auto server_at = [&](std::size_t position) {
      return setting().topology->server_of(group().ranks[ring[position % ring.size()]]);
    };
    for (std::uint32_t position = 0, entry = 0; position < ring.size(); ++position) {
      if (server_at(position) == server_at(position + 1)) continue;
      if (entry != position) {
        const auto relay = static_cast<std::uint32_t>(lanes_.size());
        const std::uint32_t next = std::exchange(lanes_[lane_of(ring[position], channel)].next, relay);
        lanes_.push_back({Role::kRelay, ring[entry], channel, position, next});
        relay_of_[lane_of(ring[entry], channel)] = relay;
      }
      entry = position + 1;
    }
  }

  void on_start(std::uint32_t member) override {
    for (std::uint32_t lane = lane_of(member, 0); lane < lane_of(member + 1, 0); ++lane) {
      if (lanes_[lane].role == Role::kRing || lanes_[lane].role == Role::kSource) {
        send(lane, 0);
      } else {
        post_receive(lane);
      }
      if (relay_of_[lane] != 0) post_receive(relay_of_[lane]);
    }
  }

  void post_receive(std::uint32_t lane) {
    const std::uint32_t step = lanes_[lane].posted++;
    if (std::erase(lanes_[lane].early, step) != 0) receive(lane, step);
  }

  void receive(std::uint32_t lane, std::uint32_t step) {
    if (lanes_[lane].role == Role::kSink) {
      post_receive(lane);
    } else {
      send(lane, lanes_[lane].role == Role::kRing ? step + 1 : step);
    }
    count_down(lanes_[lane].member);
  }

  void send(std::uint32_t from, std::uint32_t step) {
    if (step == steps_) return;
    const Lane& lane = lanes_[from];
    release(group().ranks[lane.member], group().ranks[lanes_[lane.next].member], bytes_of(lane, step), from,
            step, launch_delay(lane), lane.channel);
  }

  std::int64_t bytes_of(const Lane& lane, std::uint32_t step) const {
    const std::uint32_t members = group().size();
    const auto part = [](std::int64_t whole, std::uint32_t parts, std::uint32_t index) {
      return whole / parts + (index == parts - 1 ? whole % parts : 0);
    };
    if (operation().is_ring() && !operation().keeps_remainders)
      return operation().bytes / members / channels_;
    const std::int64_t share = part(operation().bytes, channels_, lane.channel);
    if (!operation().is_ring()) return part(share, steps_, step);
    return part(share, members, (lane.position + 2 * members - step) % members);
  }

  Nanos launch_delay(const Lane& lane) {
    if (released_[lane_of(lane.member, lane.channel)]++ % operation().launch_period == 0) {
      reducing_[lane.member] ^= 1;
      return kLaunchDelay;
    }
    const Pattern pattern = operation().pattern;
    const bool reduces =
        pattern == Pattern::kReduceScatter || (pattern == Pattern::kAllReduce && reducing_[lane.member] != 0);
    return reduces ? kReducingLaunchDelay : kLaunchDelay;
  }

  std::uint32_t channels_ = 0;
  std::uint32_t steps_ = 0;
  std::vector<Lane> lanes_;              // by member and channel, and then PXN's relays
  std::vector<std::uint32_t> relay_of_;  // by member and channel; 0 for none
  std::vector<std::uint32_t> released_;  // by member and channel
  std::vector<std::uint8_t> reducing_;   // by member
};

// All-to-all and send-receive: messages that depend on nothing. A tag's lane is the sender, and its step the
// receiver. The sender of a send-receive waits for the acknowledgement.
class PairwiseExchange final : public Exchange {
 public:
  explicit PairwiseExchange(const Setting& setting) : Exchange(setting) {
    if (operation().routing) routed_ = operation().routing->pair_bytes(setting.group_index, group().size());
    for (std::uint32_t from = 0; from < group().size(); ++from) {
      for (std::uint32_t to = 0; to < group().size(); ++to) {
        if (bytes_between(from, to) == 0) continue;
        expect(from, 1);
        expect(to, 1);
      }
    }
  }

  void on_launched(const Tag&) override {}
  void on_sent(const Tag& tag) override {
    if (operation().pattern != Pattern::kSendRecv) count_down(tag.lane);
  }
  void on_acknowledged(const Tag& tag) override {
    if (operation().pattern == Pattern::kSendRecv) count_down(tag.lane);
    count_down(tag.step);
  }

 private:
  std::int64_t bytes_between(std::uint32_t from, std::uint32_t to) const {
    if (from == to) return 0;
    if (operation().pattern == Pattern::kSendRecv) return from == 0 ? operation().bytes : 0;
    if (!routed_.empty()) return routed_[std::size_t{from} * group().size() + to];
    const bool gets_remainder = operation().keeps_remainders && to == group().size() - 1;
    return operation().bytes / group().size() + (gets_remainder ? operation().bytes % group().size() : 0);
  }

  void on_start(std::uint32_t member) override {
    for (std::uint32_t to = 0; to < group().size(); ++to) {
      if (const std::int64_t bytes = bytes_between(member, to); bytes != 0)
        release(group().ranks[member], group().ranks[to], bytes, member, to);
    }
  }

  std::vector<std::int64_t> routed_;
};

// An all-reduce in the NVSwitch. A tag's lane is the member, plus the group's size for a message coming down.
// A chunk comes down only after every member's has gone up, so its receive is always posted in time.
class NvlsExchange final : public Exchange {
 public:
  explicit NvlsExchange(const Setting& setting)
      : Exchange(setting), nvswitch_(group().nvswitch.value()), gathered_(kNvlsChunks) {
    for (std::uint32_t member = 0; member < group().size(); ++member) expect(member, 2 * kNvlsChunks);
  }

  void on_launched(const Tag&) override {}
  void on_sent(const Tag& tag) override {
    if (tag.lane >= group().size()) return;
    if (tag.step + 1 < kNvlsChunks) send_up(tag.lane, tag.step + 1);
    count_down(tag.lane);
  }
  void on_acknowledged(const Tag& tag) override {
    if (tag.lane >= group().size()) return count_down(tag.lane - group().size());
    if (++gathered_[tag.step] < group().size()) return;
    for (std::uint32_t member = 0; member < group().size(); ++member)
      release(nvswitch_, group().ranks[member], operation().bytes / kNvlsChunks, group().size() + member,
              tag.step);
  }
  void archive(Archive& archive) override {
    Exchange::archive(archive);
    archive(gathered_);
  }

 private:
  void on_start(std::uint32_t member) override { send_up(member, 0); }
  void send_up(std::uint32_t member, std::uint32_t chunk) {
    release(group().ranks[member], nvswitch_, operation().bytes / kNvlsChunks, member, chunk);
  }

  NodeId nvswitch_;
  std::vector<std::uint32_t> gathered_;  // by chunk
};

// An operation as NCCL runs it. No data gets far before the last member has come, and every member needs data
// that has passed the slowest stream, so all start and end together. Only a send does not wait for its
// receiver.
class NcclExchange final : public Exchange {
 public:
  explicit NcclExchange(const Setting& setting)
      : Exchange(setting),
        schedule_(setting.nccl->schedule(operation(), setting.group_index)),
        absent_(operation().pattern == Pattern::kSendRecv ? 1 : group().size()),
        open_streams_(schedule_->streams.size()) {
    for (std::uint32_t member = 0; member < group().size(); ++member) expect(member, 1);
  }

  void on_launched(const Tag&) override {}
  void on_sent(const Tag&) override {}
  void on_acknowledged(const Tag&) override {
    if (--open_streams_ == 0) finish();
  }
  void archive(Archive& archive) override {
    Exchange::archive(archive);
    archive(absent_, open_streams_);
  }

 private:
  void on_start(std::uint32_t member) override {
    if ((operation().pattern == Pattern::kSendRecv && member != 0) || --absent_ > 0) return;
    if (open_streams_ == 0) return finish();
    Owner& owner = *setting().owner;
    hold_until(owner.now() + kLaunchDelay + setting().send_latency + schedule_->least_time +
               schedule_->latency);
    for (const Schedule::Stream& stream : schedule_->streams) {
      owner.release(kLaunchDelay, {stream.from,
                                   stream.to,
                                   stream.bytes,
                                   operation().transport,
                                   {setting().id},
                                   stream.connection,
                                   stream.rate});
    }
  }

  void finish() {
    hold_until(setting().owner->now() + schedule_->latency);
    for (std::uint32_t member = 0; member < group().size(); ++member) count_down(member);
  }

  std::shared_ptr<const Schedule> schedule_;
  std::uint32_t absent_;
  std::size_t open_streams_;
};

}  // namespace

std::unique_ptr<Exchange> Exchange::make(const Setting& setting) {
  const Operation& operation = *setting.operation;
  if (setting.nccl != nullptr && !operation.as_written) return std::make_unique<NcclExchange>(setting);
  if (operation.nvls) return std::make_unique<NvlsExchange>(setting);
  if (operation.is_ring() || operation.pattern == Pattern::kBroadcast)
    return std::make_unique<ChainExchange>(setting);
  return std::make_unique<PairwiseExchange>(setting);
}

}  // namespace cnuas::predict
