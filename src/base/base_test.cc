#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "base/observers.h"
#include "base/random.h"
#include "base/scheduler.h"
#include "base/text_file.h"

namespace cnuas {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string saved(const std::string& bytes) {
  std::string path = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

TEST(RandomStream, GivesThePublishedSplitMix64Sequence) {
  RandomStream stream(0);
  EXPECT_EQ(stream.next(), 0xE220'A839'7B1D'CDAF);
  EXPECT_EQ(stream.next(), 0x6E78'9E6A'A1B9'65F4);
}

TEST(TextFile, LosesItsByteOrderMark) { EXPECT_EQ(read_text_file(saved("\xEF\xBB\xBFx = 1"), 100), "x = 1"); }

TEST(TextFile, IsRefusedWithTheReason) {
  EXPECT_THAT([] { read_text_file("/nonexistent", 9); },
              ThrowsMessage<InputError>(HasSubstr("No such file")));
  EXPECT_THAT([] { read_text_file("/", 9); }, ThrowsMessage<InputError>(HasSubstr("directory")));
  EXPECT_THAT([] { read_text_file("/dev/zero", 9); }, ThrowsMessage<InputError>(HasSubstr("limit of 9")));
  EXPECT_THAT([] { read_text_file(saved({'x', '\0'}), 9); }, ThrowsMessage<InputError>(HasSubstr("UTF-16")));
}

TEST(Scheduler, FiresByDeadlineThenByOrderOfArming) {
  using std::chrono::milliseconds;
  Scheduler scheduler;
  std::string fired;
  Timer a(scheduler, [&] { fired += 'a'; }), b(scheduler, [&] { fired += 'b'; });
  Timer c(scheduler, [&] { fired += 'c'; }), cancelled(scheduler, [&] { fired += 'x'; });
  c.arm_after(milliseconds(9));
  b.arm_after(milliseconds(2));
  a.arm_after(milliseconds(2));
  c.arm_after(milliseconds(1));
  cancelled.arm_at_once();
  cancelled.cancel();
  scheduler.run_for(milliseconds(10));
  EXPECT_EQ(fired, "cba");
  EXPECT_EQ(scheduler.next_deadline(), kNever);
}

TEST(Scheduler, ABusyTimerCannotStarveTheCaller) {
  Scheduler scheduler;
  int fired = 0;
  Timer busy(scheduler, [&] {
    ++fired;
    busy.arm_at_once();
  });
  busy.arm_at_once();
  scheduler.run(Instant{}, 5);
  EXPECT_EQ(fired, 5);
  EXPECT_EQ(scheduler.next_deadline(), kAtOnce);
}

TEST(Observers, OneMayDropAnotherDuringANotification) {
  Observers<int> observers;
  int sum = 0;
  Subscription second;
  const Subscription first = observers.add([&](int value) {
    sum += value;
    second.reset();
  });
  second = observers.add([&](int) { sum += 100; });
  observers.notify(7);
  EXPECT_EQ(sum, 7);
}

}  // namespace
}  // namespace cnuas
