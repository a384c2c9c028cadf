#include <gmock/gmock.h>

#include "rdma/fault/injector.h"
#include "rdma/nic/test_bench.h"

namespace cnuas::rdma {
namespace {

using namespace test;
using testing::Each;
using testing::ElementsAre;
using Settings = std::vector<std::pair<std::string_view, std::string>>;

FaultSpec fault_of(const Settings& settings) {
  FaultSpec spec;
  for (const auto& [name, text] : settings)
    spec.set(*std::ranges::find(fault_settings(), name, &Parameter::key), text);
  spec.check();
  return spec;
}

// The faults are on a.
struct FaultyPair : Pair {
  explicit FaultyPair(const Settings& settings, const Options& chosen = {}) : Pair(chosen) {
    injector.add(1, fault_of(settings));
  }
  const FaultReport& report() const { return *injector.reports().front(); }

  Injector injector{scheduler, a.nic};
  std::vector<std::vector<std::uint8_t>> at_b;
  Subscription tap = b.nic.port().cable().taps().add([this](Direction direction, Bytes frame) {
    if (direction == Direction::kReceived) at_b.emplace_back(frame.begin(), frame.end());
  });
};

Settings everything(const char* seed) {
  return {{"loss", "0.05"}, {"corrupt", "0.05"}, {"duplicate", "0.05"}, {"reorder", "0.05"}, {"seed", seed}};
}

TEST(Injector, TransfersSurviveEveryKindOfDamage) {
  for (const LinkLayer link_layer : {LinkLayer::kEthernet, LinkLayer::kInfiniBand}) {
    FaultyPair pair(everything("3"), {.link_layer = link_layer});
    for (std::uint64_t at = 0; at < 32768; at += 2048) {
      pair.a.post(IBV_WR_RDMA_WRITE, 2048, at, at);
      pair.a.post(IBV_WR_RDMA_READ, 2048, 32768 + at, 32768 + at);
    }
    ASSERT_TRUE(pair.scheduler.run_until([&] { return pair.a.sent.entries.size() == 32; }, 60s));
    EXPECT_THAT(pair.a.sent.statuses(), Each(IBV_WC_SUCCESS));
    EXPECT_TRUE(pair.a.memory->bytes == pair.b.memory->bytes);
    EXPECT_GT(pair.a.counter(NicCounter::kDropBadIcrc) + pair.b.counter(NicCounter::kDropBadIcrc), 0);
    EXPECT_GT(pair.b.counter(NicCounter::kDuplicateRequests), 0);
  }
}

TEST(Injector, ASeedDecidesAlikeWhateverElseCrossesTheLink) {
  const auto arrivals = [](const char* seed, bool with_other_traffic) {
    FaultyPair pair(everything(seed), {.type = IBV_QPT_UC});
    for (int message = 0; message < 200; ++message) {
      if (with_other_traffic) pair.b.post(IBV_WR_RDMA_WRITE, 0);
      pair.a.post(IBV_WR_RDMA_WRITE, 8);
      pair.scheduler.run_for(100us);
    }
    pair.settle();
    return pair.at_b;
  };
  EXPECT_TRUE(arrivals("7", false) == arrivals("7", true));
  EXPECT_FALSE(arrivals("7", false) == arrivals("8", false));
}

TEST(Injector, DropsOnlyTheChosenPackets) {
  FaultyPair pair({{"drop", "write"}, {"nth", "2"}, {"count", "2"}});
  pair.a.post(IBV_WR_RDMA_WRITE, 4096);
  pair.settle();
  EXPECT_THAT(pair.from_b, ElementsAre("RC Acknowledge 1 NAK 0x60", "RC Acknowledge 3"));
  EXPECT_EQ(pair.report().dropped, 2);
  EXPECT_EQ(pair.report().state, FaultReport::State::kOver);
}

TEST(Injector, ADelayKeepsTheOrderAndClearingItLosesNothing) {
  FaultyPair pair({{"delay_ms", "5"}, {"direction", "out"}});
  pair.a.post(IBV_WR_RDMA_WRITE, 8192);
  pair.scheduler.run_for(4999us);
  EXPECT_TRUE(pair.at_b.empty());
  pair.scheduler.run_for(1us);
  pair.a.post(IBV_WR_RDMA_WRITE, 8192);
  pair.scheduler.run_for(1ms);
  EXPECT_EQ(pair.a.sent.entries.size(), 1);
  pair.injector.remove(1);
  pair.scheduler.run_for(1us);
  EXPECT_THAT(pair.a.sent.statuses(), ElementsAre(IBV_WC_SUCCESS, IBV_WC_SUCCESS));
  EXPECT_EQ(pair.b.counter(NicCounter::kOutOfSequenceRequests), 0);
}

TEST(Injector, AFlapKeepsToItsTimesAndLeavesTheDevicesOwnChoiceAlone) {
  FaultyPair pair({{"flap_ms", "10"}, {"after_ms", "10"}, {"for_ms", "45"}});
  Port& cable = pair.a.nic.port().cable();
  std::string states;
  for (pair.scheduler.run_for(2ms); states.size() < 8; pair.scheduler.run_for(10ms))
    states += cable.link_up() ? '^' : '_';
  EXPECT_EQ(states, "^_^_^_^^");
  pair.injector.add(2, fault_of({{"down", "true"}}));
  cable.set_enabled(false);
  pair.injector.remove(2);
  EXPECT_FALSE(cable.link_up());
}

}  // namespace
}  // namespace cnuas::rdma
