#include "os/worker.h"

#include <gtest/gtest.h>

#include <future>

namespace cnuas::os {
namespace {

TEST(Worker, LeavesTheLoopFreeWhileItWorks) {
  EventLoop loop;
  std::promise<void> loop_has_turned;
  Worker worker(loop);
  Timer timer(loop.scheduler(), [&] { loop_has_turned.set_value(); });
  std::thread::id worked_on, finished_on;
  worker.run(
      [&] {
        loop_has_turned.get_future().wait();
        worked_on = std::this_thread::get_id();
      },
      [&] {
        finished_on = std::this_thread::get_id();
        loop.stop();
      });
  timer.arm_at_once();
  loop.run();
  EXPECT_NE(worked_on, std::this_thread::get_id());
  EXPECT_EQ(finished_on, std::this_thread::get_id());
}

TEST(Worker, FinishesJobsInOrderThoughItsThreadComesAndGoes) {
  constexpr int kJobs = 100;
  EventLoop loop;
  Worker worker(loop);
  int started = 0, finished = 0;
  std::array<bool, kJobs> worked{};
  std::function<void()> start = [&] {
    const int job = started++;
    worker.run([&, job] { worked[job] = true; },
               [&, job] {
                 EXPECT_TRUE(worked[job]);
                 EXPECT_EQ(job, finished++);
                 if (started < kJobs) start();
                 if (finished == kJobs) loop.stop();
               });
  };
  start();
  start();
  loop.run();
  EXPECT_EQ(finished, kJobs);
}

}  // namespace
}  // namespace cnuas::os
