// The firmware's portable core, spoken to as a master on the bus would.
#include <gmock/gmock.h>

#include <vector>

#include "base/random.h"
#include "bbu.h"
#include "psu.h"
#include "server.h"

namespace cnuas::firmware {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Frame = std::vector<uint8_t>;

Frame sealed(Frame frame) {
  frame.resize(frame.size() + 2);
  modbus::seal(frame.data(), frame.size() - 2);
  return frame;
}

uint8_t high(int word) { return static_cast<uint8_t>(word >> 8); }
uint8_t low(int word) { return static_cast<uint8_t>(word); }

template <typename Kind, uint8_t Address>
struct Node : testing::Test {
  Node() { run(0); }

  void run(uint32_t milliseconds) {
    module.step(0, inputs);
    for (uint32_t done = 0; done < milliseconds; done += 250) module.step(250, inputs);
  }

  // What comes back for the bytes and a silence after them.
  Frame hear(const Frame& bytes, uint32_t silence = 10) {
    Frame answer;
    const auto keep = [&](size_t size) {
      answer.insert(answer.end(), server.reply(), server.reply() + size);
    };
    for (const uint8_t byte : bytes) keep(server.receive(byte));
    keep(server.pass_silence(silence));
    return answer;
  }

  static Frame request(uint8_t function, int first, int second) {
    return sealed({Address, function, high(first), low(first), high(second), low(second)});
  }

  int read(int number) { return modbus::word_at(&hear(request(3, number, 1)).at(3)); }

  // The exception's code, or 0.
  int refusal(const Frame& frame) {
    const Frame answer = hear(frame);
    return (answer.at(1) & 0x80) != 0 ? answer.at(2) : 0;
  }
  int write(int number, int value) { return refusal(request(6, number, value)); }

  Kind module{Straps{.address = Address, .slot = 2, .shelf = 1}};
  Server server{Address, module};
  Inputs inputs{.load_watts = 9000, .mains_volts = 230, .psus_sharing = 6, .bbus_sharing = 6};
};

using PsuTest = Node<Psu, 0xC2>;
using BbuTest = Node<Bbu, 0x42>;

TEST_F(PsuTest, AnswersItsOwnAddressOnly) {
  EXPECT_EQ(hear(request(3, 24, 4)), sealed({0xC2, 3, 8, 'P', 'S', 'U', '-', '0', '1', '-', '2'}));
  EXPECT_THAT(hear(sealed({0xC3, 3, 0, 24, 0, 4})), IsEmpty());
  EXPECT_EQ(read(76), 0);
}

TEST_F(PsuTest, AnyFlippedBitGetsSilence) {
  for (int bit = 0; bit < 64; ++bit) {
    Frame frame = request(3, 8, 1);
    frame[bit / 8] ^= static_cast<uint8_t>(1 << bit % 8);
    EXPECT_THAT(hear(frame, 500), IsEmpty()) << bit;
  }
  EXPECT_EQ(read(76) + read(78), 64);
}

TEST_F(PsuTest, FindsARequestAfterNoiseWithOrWithoutAPause) {
  RandomStream random(1);
  for (int round = 0; round < 300; ++round) {
    Frame noise(1 + random.below(600));
    for (uint8_t& byte : noise) byte = low(static_cast<int>(random.next() & 0xFF));
    hear(noise, round % 2 == 0 ? 0 : 10);
    ASSERT_EQ(hear(request(3, 84, 1)), sealed({0xC2, 3, 2, 0, 50})) << round;
  }
}

TEST_F(PsuTest, WaitsForTheRestOfARequestButNotForEver) {
  const Frame frame = request(3, 84, 1);
  EXPECT_THAT(hear({frame.begin(), frame.begin() + 5}, 200), IsEmpty());
  EXPECT_EQ(hear({frame.begin() + 5, frame.end()}), sealed({0xC2, 3, 2, 0, 50}));
  hear({frame.begin(), frame.begin() + 5}, 500);
  EXPECT_EQ(read(78), 1);
}

TEST_F(PsuTest, RefusesWithTheStandardsExceptions) {
  EXPECT_EQ(refusal(request(4, 0, 1)), 1);
  EXPECT_EQ(refusal(sealed({0xC2, 0x11})), 1);
  EXPECT_EQ(refusal(request(3, 109, 2)), 2);
  EXPECT_EQ(refusal(request(3, 0xFFFF, 2)), 2);
  EXPECT_EQ(refusal(request(3, 0, 0)), 3);
  EXPECT_EQ(refusal(request(3, 0, 126)), 3);
  EXPECT_EQ(refusal(sealed({0xC2, 3, 0, 0, 0, 1, 0})), 3);
  EXPECT_EQ(refusal(sealed({0xC2, 0x10, 0, 98, 0, 2, 2, 0, 0})), 3);
  EXPECT_EQ(write(79, 0), 2);
}

TEST_F(PsuTest, SettingsNeedWriteEnableAndChangeTogetherOrNotAtAll) {
  EXPECT_EQ(write(96, 80), 1);
  EXPECT_EQ(write(94, 0x8000), 1);
  EXPECT_EQ(write(94, 1), 0);
  EXPECT_EQ(write(95, 4), 3);
  EXPECT_EQ(refusal(sealed({0xC2, 0x10, 0, 96, 0, 2, 4, 0, 80, 0xFF, 0xFF})), 3);
  EXPECT_EQ(read(96), 0);
  EXPECT_EQ(write(96, 80), 0);
  run(0);
  EXPECT_EQ(read(67), 14'400);
  EXPECT_EQ(write(94, 0), 0);
  EXPECT_EQ(write(96, 0), 1);
}

TEST_F(PsuTest, ABroadcastSetsTheClockSilently) {
  EXPECT_THAT(hear(sealed({0, 0x10, 0, 98, 0, 2, 4, 0x60, 0, 0xFF, 0xFE})), IsEmpty());
  run(3000);
  EXPECT_THAT((std::vector{read(98), read(99)}), ElementsAre(0x6001, 1));
}

TEST_F(PsuTest, TakesItsShareUpToItsRating) {
  EXPECT_EQ(read(82), 1500 * 8);
  EXPECT_EQ(read(79), 50.75 * 1024);
  inputs.psus_sharing = 2;
  run(0);
  EXPECT_EQ(read(82), 3000 * 8);
  EXPECT_EQ(read(62), 1 << 2);
}

TEST_F(PsuTest, LeavesTheShareBusWithoutMains) {
  inputs.mains_volts = 0;
  run(0);
  EXPECT_EQ(module.outputs().offer, Outputs::kNothing);
  EXPECT_THAT((std::vector{read(57), read(60), read(61) >> 8 & 1, read(82)}), ElementsAre(1, 1, 1, 0));
}

TEST_F(PsuTest, AConverterFaultStaysUntilItIsGoneAndCleared) {
  inputs.fault = Fault::kConverter;
  run(0);
  write(94, 0x4001);
  run(0);
  inputs.fault = Fault::kNone;
  run(0);
  EXPECT_EQ(module.outputs().offer, Outputs::kNothing);
  write(94, 0x4001);
  run(0);
  EXPECT_EQ(module.outputs().offer, Outputs::kRatedPower);
  EXPECT_EQ(read(90), 1);
}

TEST_F(PsuTest, APowerCycleLastsFiveSeconds) {
  write(94, 0x8001);
  run(4750);
  EXPECT_EQ(read(79), 0);
  run(250);
  EXPECT_EQ(read(82), 1500 * 8);
}

TEST_F(BbuTest, DeliversItsEnergyAndThenRecharges) {
  EXPECT_EQ(read(129), 0);
  inputs = {.load_watts = 18'000, .bbus_sharing = 6};
  run(0);
  EXPECT_NEAR(static_cast<int16_t>(read(129)) / -100.0 * read(128) / 1000, 3000 / 0.97, 10);
  // 6 Ah at a mean of 38.3 V under load is 230 Wh, which lasts 267 s.
  run(260'000);
  EXPECT_EQ(module.outputs().offer, Outputs::kRatedPower);
  run(12'000);
  EXPECT_EQ(module.outputs().offer, Outputs::kNothing);
  EXPECT_THAT((std::vector{read(126), read(167)}), ElementsAre(0, 1));

  inputs = {.load_watts = 9000, .mains_volts = 230, .battery_speed = 60, .psus_sharing = 6};
  run(90'000);
  EXPECT_THAT((std::vector{read(107), read(126), read(129)}), ElementsAre(1, 50, 200));
  run(91'000);
  EXPECT_THAT((std::vector{read(107), read(126), read(129)}), ElementsAre(0, 100, 0));
}

TEST_F(BbuTest, MakesUpOnlyWhatThePsusLack) {
  inputs.psus_sharing = 2;
  run(0);
  EXPECT_NEAR(read(146) / 100.0 * read(128) / 1000, 500 / 0.97, 2);
}

TEST_F(BbuTest, StopsAtTheLongestDischargeAllowed) {
  EXPECT_EQ(write(289, 30), 0);
  inputs = {.load_watts = 6000, .bbus_sharing = 6};
  run(29'000);
  EXPECT_EQ(module.outputs().offer, Outputs::kRatedPower);
  run(2000);
  EXPECT_EQ(module.outputs().offer, Outputs::kNothing);
}

TEST_F(BbuTest, RefusesTheGapInItsMapAndBadValues) {
  EXPECT_EQ(refusal(request(3, 223, 2)), 2);
  EXPECT_EQ(refusal(request(3, 288, 26)), 0);
  EXPECT_EQ(refusal(request(3, 288, 27)), 2);
  EXPECT_EQ(write(126, 50), 2);
  EXPECT_EQ(write(291, 501), 3);
}

}  // namespace
}  // namespace cnuas::firmware
