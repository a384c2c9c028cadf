#include "manage/modbus/segment.h"

#include <gmock/gmock.h>

#include "manage/modbus/rtu.h"

namespace cnuas::manage::modbus {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

Frame sealed(Frame frame) {
  frame.resize(frame.size() + kCrcSize);
  seal(frame.data(), frame.size() - kCrcSize);
  return frame;
}

Frame read_from(std::uint8_t address) { return sealed({address, 3, 0, 8, 0, 1}); }
Frame reply_from(std::uint8_t address) { return sealed({address, 3, 2, 0, address}); }

Segment::Receiver into(std::vector<Frame>& frames) {
  return [&frames](Bytes bytes) { frames.emplace_back(bytes.begin(), bytes.end()); };
}

struct SegmentTest : testing::Test {
  SegmentTest() {
    segment.attach_node(1, into(heard_by_one));
    segment.attach_node(2, into(heard_by_two));
  }

  Scheduler scheduler;
  Segment segment{scheduler};
  std::vector<Frame> heard_by_one, heard_by_two, first_got, second_got;
  Segment::Master first{segment, into(first_got)};
  Segment::Master second{segment, into(second_got)};
};

TEST(Rtu, CrcMatchesTheCatalogueCheckValue) {
  EXPECT_EQ(crc16(reinterpret_cast<const std::uint8_t*>("123456789"), 9), 0x4B37);
}

TEST_F(SegmentTest, EveryNodeHearsARequestOnceItHasCrossedTheWire) {
  first.send(read_from(1));
  scheduler.run_for(4500us);  // eight characters take 4.58 ms
  EXPECT_THAT(heard_by_one, IsEmpty());
  scheduler.run_for(100us);
  EXPECT_THAT(heard_by_one, ElementsAre(read_from(1)));
  EXPECT_THAT(heard_by_two, ElementsAre(read_from(1)));

  segment.send_from_node(1, reply_from(1));
  scheduler.run_for(5900us);  // 3.5 of silence and seven of reply take 6.02 ms
  EXPECT_THAT(first_got, IsEmpty());
  scheduler.run_for(200us);
  EXPECT_THAT(first_got, ElementsAre(reply_from(1)));
}

TEST_F(SegmentTest, MastersTakeTurnsAndGetOnlyTheirOwnReplies) {
  first.send(read_from(1));
  second.send(read_from(2));
  scheduler.run_for(100ms);
  EXPECT_THAT(heard_by_two, ElementsAre(read_from(1)));
  segment.send_from_node(1, reply_from(1));
  scheduler.run_for(100ms);
  segment.send_from_node(2, reply_from(2));
  scheduler.run_for(100ms);
  EXPECT_THAT(first_got, ElementsAre(reply_from(1)));
  EXPECT_THAT(second_got, ElementsAre(reply_from(2)));
}

TEST_F(SegmentTest, AnEmptySlotHoldsNobodyUpAndAHungNodeOnlyForASecond) {
  first.send(read_from(9));
  second.send(read_from(2));
  scheduler.run_for(12ms);
  EXPECT_THAT(heard_by_one, ElementsAre(read_from(9), read_from(2)));
  first.send(read_from(1));
  scheduler.run_for(1010ms);
  EXPECT_EQ(heard_by_one.back(), read_from(1));
  EXPECT_EQ(segment.counters().unanswered, 2U);

  segment.send_from_node(2, reply_from(2));
  scheduler.run_for(100ms);
  EXPECT_THAT(first_got, IsEmpty());
  EXPECT_THAT(second_got, IsEmpty());
}

TEST_F(SegmentTest, NoiseReachesTheNodesAndAFloodIsBounded) {
  first.send(Frame{0xFF, 0x00, 0x55});
  scheduler.run_for(1s);
  EXPECT_THAT(heard_by_one, ElementsAre(Frame{0xFF, 0x00, 0x55}));

  first.send(Frame(100 * kLongestFrame, 0xAA));
  second.send(read_from(2));
  scheduler.run_for(2s);
  EXPECT_EQ(heard_by_two.back(), read_from(2));
  EXPECT_EQ(segment.counters().overruns, 100 - 1 - Segment::kMostFramesWaiting);
}

}  // namespace
}  // namespace cnuas::manage::modbus
