#include <gmock/gmock.h>

#include "manage/bmc/board/power_header.h"
#include "manage/bmc/cmis.h"

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct PowerHeaderTest : testing::Test, PowerDomain {
  bool power_good() const override { return on; }
  void switch_on() override { note("on", true); }
  void switch_off() override { note("off", false); }
  void shut_down() override { note("shut down", false); }
  void reset() override { note("reset", on); }

  void note(const char* what, bool now_on) {
    happened.emplace_back(what);
    on = now_on;
  }

  void press(Pin button, Duration hold) {
    header.follow(button);
    scheduler.run_for(hold);
    header.follow(0);
    scheduler.run_for(10s);
  }

  Scheduler scheduler;
  PowerHeader header{scheduler, *this};
  bool on = false;
  std::vector<std::string> happened;
};

TEST_F(PowerHeaderTest, TheLengthOfAPressMattersOnlyWhileItIsOn) {
  press(kPowerOut, 15s);
  press(kResetOut, 500ms);
  press(kPowerOut, 200ms);
  press(kPowerOut, 200ms);
  press(kPowerOut, 15s);
  EXPECT_THAT(happened, ElementsAre("on", "reset", "shut down", "on", "off"));
}

// The offsets are those that ethtool reads.
TEST(Cmis, PutsItsValuesWhereTheStandardHasThem) {
  const CmisMemory memory = emulate_module("S1", true, false);
  EXPECT_EQ(std::string(&memory[0x81], &memory[0x91]), "Cnuas           ");
  EXPECT_EQ(std::string(&memory[0xA6], &memory[0xB6]), "S1              ");
  EXPECT_EQ(memory[0x0E], 44);
  EXPECT_EQ(memory[128 + 0x93], 0x0F);
  EXPECT_EQ(memory[128 + 0x9A] << 8 | memory[128 + 0x9B], 12'600);
}

TEST(Cmis, ASpoiledModuleIsNotRead) {
  CmisMemory memory = emulate_module("S1", true, true);
  EXPECT_EQ(read_module(from_hex(to_hex(memory)).value()).value().receive_watts, 0.001);
  memory[0xA6] ^= 1;
  EXPECT_FALSE(read_module(memory));
  EXPECT_FALSE(from_hex("18"));
}

}  // namespace
}  // namespace cnuas::manage::bmc
