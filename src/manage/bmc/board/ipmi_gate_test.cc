#include "manage/bmc/board/ipmi_gate.h"

#include <gtest/gtest.h>

#include <array>

#include "base/random.h"

namespace cnuas::manage::bmc {
namespace {

using Octets = std::vector<std::uint8_t>;

constexpr IpmiGate::Client kOwner = 1, kStranger = 2;
constexpr std::uint8_t kClientId = 0xA0, kBmcId = 0x82;
constexpr std::uint8_t kSignedMessage = 0xC0;

Octets packet(std::uint8_t type, const Octets& payload, std::uint8_t session = 0) {
  Octets whole{
      6, 0, 0xFF, 7, 6, type, session, 0, 0, 0, 0, 0, 0, 0, static_cast<std::uint8_t>(payload.size()), 0};
  whole.insert(whole.end(), payload.begin(), payload.end());
  return whole;
}

Octets payload(std::size_t size, std::initializer_list<std::pair<std::size_t, std::uint8_t>> fields) {
  Octets bytes(size);
  for (const auto& [at, value] : fields) bytes[at] = value;
  return bytes;
}

Octets open_request(std::uint8_t authentication, std::uint8_t integrity) {
  return packet(0x10, payload(32, {{4, kClientId}, {11, 8}, {12, authentication}, {19, 8}, {20, integrity}}));
}

struct IpmiGateTest : testing::Test {
  bool passes(const Octets& datagram, IpmiGate::Client client = kOwner) {
    return gate.judge_request(client, datagram).passes;
  }
  void open(IpmiGate::Client client = kOwner, std::uint8_t id = kBmcId) {
    gate.note_reply(client, packet(0x11, payload(36, {{4, kClientId}, {8, id}, {16, 1}, {24, 1}})));
  }
  bool give_name(std::uint8_t length = 1) {
    return passes(packet(0x12, payload(29, {{4, kBmcId}, {27, length}, {28, 'a'}})));
  }
  void answer(std::uint8_t type, std::uint8_t status = 0) {
    gate.note_reply(kOwner, packet(type, payload(40, {{1, status}, {4, kClientId}})));
  }
  bool give_proof() { return passes(packet(0x14, payload(28, {{4, kBmcId}}))); }
  bool command(IpmiGate::Client client = kOwner, std::uint8_t type = kSignedMessage) {
    return passes(packet(type, Octets(32), kBmcId), client);
  }
  void log_in(std::uint8_t verdict = 0) {
    open();
    ASSERT_TRUE(give_name());
    answer(0x13);
    ASSERT_TRUE(give_proof());
    ASSERT_FALSE(command());
    answer(0x15, verdict);
  }

  IpmiGate gate;
};

TEST_F(IpmiGateTest, RefusesSuitesWithoutAPasswordOrASignature) {
  EXPECT_TRUE(passes(open_request(1, 1)));
  for (const Octets& request : {open_request(0, 0), open_request(1, 0), open_request(0x40, 1)}) {
    const IpmiGate::Verdict verdict = gate.judge_request(kOwner, request);
    EXPECT_FALSE(verdict.passes);
    EXPECT_EQ(verdict.refusal, packet(0x11, payload(8, {{1, 0x11}, {4, kClientId}})));
  }
}

TEST_F(IpmiGateTest, TakesOnlySignedMessagesFromTheClientThatLoggedIn) {
  log_in();
  EXPECT_TRUE(command());
  EXPECT_FALSE(command(kStranger));
  EXPECT_FALSE(command(kOwner, 0x00));
  EXPECT_FALSE(give_name());
}

TEST_F(IpmiGateTest, AWrongPasswordOpensNothing) {
  log_in(0x0F);
  EXPECT_FALSE(command());
  EXPECT_FALSE(give_proof());
}

TEST_F(IpmiGateTest, NoStepCanBeSkipped) {
  open();
  EXPECT_FALSE(command());
  EXPECT_FALSE(give_name(0));
  answer(0x13);
  EXPECT_FALSE(give_proof());
  answer(0x15);
  EXPECT_FALSE(command());
}

TEST_F(IpmiGateTest, OutsideASessionOnlyAsksHowToLogIn) {
  const auto old_format = [](std::uint8_t function, std::uint8_t code) {
    return Octets{6, 0, 0xFF, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0x20, function, 0, 0x81, 0, code, 0x8E, 4, 0};
  };
  EXPECT_TRUE(passes(old_format(6 << 2, 0x38)));
  EXPECT_FALSE(passes(old_format(6 << 2, 0x39)));  // the start of an IPMI 1.5 session
  EXPECT_FALSE(passes(old_format(0, 0x02)));       // chassis control
}

TEST_F(IpmiGateTest, StrangersCannotCrowdOutASession) {
  log_in();
  for (unsigned count = 0; count < 1000; ++count)
    open(kStranger + count, static_cast<std::uint8_t>(count | 1));
  EXPECT_TRUE(command());
}

TEST_F(IpmiGateTest, NoDamagedRequestOpensASession) {
  RandomStream random(1);
  const std::array requests{open_request(1, 1), packet(0x12, payload(29, {{4, kBmcId}, {27, 1}, {28, 'a'}})),
                            packet(0x14, payload(28, {{4, kBmcId}})),
                            packet(kSignedMessage, Octets(32), kBmcId)};
  open();
  for (int round = 0; round < 20'000; ++round) {
    Octets damaged = requests[random.below(requests.size())];
    for (int change = 0; change < 2; ++change)
      damaged[random.below(damaged.size())] = static_cast<std::uint8_t>(random.next());
    passes(damaged);
    ASSERT_FALSE(command() || give_proof()) << round;
  }
}

TEST_F(IpmiGateTest, NoPartOfADatagramIsReadPastItsEnd) {
  log_in();
  for (const Octets& whole : {open_request(1, 1), packet(kSignedMessage, Octets(32), kBmcId)}) {
    for (auto end = whole.begin(); end != whole.end(); ++end) {
      const Octets part(whole.begin(), end);
      EXPECT_FALSE(passes(part));
      gate.note_reply(kOwner, part);
    }
  }
}

}  // namespace
}  // namespace cnuas::manage::bmc
