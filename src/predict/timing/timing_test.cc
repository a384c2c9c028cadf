#include <gmock/gmock.h>

#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "predict/timing/calibration.h"
#include "predict/timing/pipeline_file.h"

namespace cnuas::predict::timing {
namespace {

using testing::ElementsAre;

constexpr std::int64_t kNano = 1000;  // in picoseconds

const Profile& profile() {
  static const Profile kProfile = parse_profile(R"(
    version = 1
    name = "by hand"
    [component]
    wire = { bytes = "8 Gb/s" }
    pair = { bytes = "8 Gb/s", lanes = 2 }
    port = { fixed = "100 ns", bytes = "2 GB/s", packets = "10 M/s" }
    path = { through = ["port", "wire", "port"] }
    flow = { limited_by = ["port", "wire"] }
    [component.overlapping]
    fixed = "7 ns"
    instructions = "2 G/s"
    cycles = "1 GHz"
    bytes = "16 Gb/s"
    packets = "1 M/s"
    operations = "4 M/s"
    [component.serial]
    resources = "serial"
    fixed = "7 ns"
    cycles = "1 GHz"
    bytes = "16 Gb/s"
  )",
                                                "hand.toml");
  return kProfile;
}

double time_of(std::string_view component, const Demand& demand) {
  return profile().component(component, "").analytic_time(demand);
}

Workload workload_of(const std::string& pipelines) {
  return read_pipelines(parse_toml("version = 1\n" + pipelines, "pipelines.toml"), profile());
}

// "stage#job lane L: submit, start, completion" in nanoseconds. A byte takes one on the wire and on the pair.
std::vector<std::string> trace_of(const std::string& pipelines) {
  const Workload workload = workload_of(pipelines);
  std::vector<std::string> trace;
  schedule(workload, [&](const Event& event) {
    trace.push_back(fmt::format("{}#{} lane {}: {}, {}, {}",
                                workload.pipelines[event.pipeline].stages[event.stage].name, event.job,
                                event.lane, event.submit.count() / kNano, event.start.count() / kNano,
                                event.completion.count() / kNano));
  });
  return trace;
}

TEST(Equation1, TheSlowestOverlappingResourceSetsTheTime) {
  EXPECT_EQ(time_of("overlapping", {}), 7 * kNano);
  EXPECT_EQ(time_of("overlapping", {9000, 10, 10, 1, 1}), 4507 * kNano);
  EXPECT_EQ(time_of("overlapping", {10, 9000, 10, 1, 1}), 9007 * kNano);
  EXPECT_EQ(time_of("overlapping", {10, 10, 6000, 1, 1}), 3007 * kNano);
  EXPECT_EQ(time_of("overlapping", {10, 10, 10, 2, 1}), 2007 * kNano);
  EXPECT_EQ(time_of("overlapping", {10, 10, 10, 1, 5}), 1257 * kNano);
}

TEST(Equation1, SerialResourcesAddUp) { EXPECT_EQ(time_of("serial", {0, 30, 100}), (7 + 30 + 50) * kNano); }

TEST(Equation1, APathPaysEveryFixedCostButOnlyItsBottleneck) {
  EXPECT_EQ(time_of("path", {0, 0, 1000, 1}), (100 + 100 + 1000) * kNano);
  EXPECT_EQ(time_of("flow", {0, 0, 1000, 20}), 2000 * kNano);
}

TEST(Equation2, NeverGoesBelowZero) {
  const Calibration calibration{.scale = 2, .offset = Picos(-500)};
  EXPECT_EQ(calibration.apply(400), 300);
  EXPECT_EQ(calibration.apply(100), 0);
}

TEST(Scheduler, JobsQueueForOneLane) {
  EXPECT_THAT(trace_of(R"([[pipeline]]
                          name = "p"
                          jobs = 3
                          start = "1 ns"
                          interval = "4 ns"
                          stage = [{ component = "wire", bytes = 10 }])"),
              ElementsAre("wire#0 lane 0: 1, 1, 11", "wire#1 lane 0: 5, 11, 21", "wire#2 lane 0: 9, 21, 31"));
}

TEST(Scheduler, WorkTakesTheLowestFreeLaneOrTheFirstToBecomeFree) {
  EXPECT_THAT(trace_of(R"(pipeline = [
      { name = "a", stage = [{ name = "a", component = "pair", bytes = 10 }] },
      { name = "b", stage = [{ name = "b", component = "pair", bytes = 4 }] },
      { name = "c", stage = [{ name = "c", component = "pair", bytes = 1 }] },
      { name = "d", start = "20 ns", stage = [{ name = "d", component = "pair", bytes = 1 }] }])"),
              ElementsAre("a#0 lane 0: 0, 0, 10", "b#0 lane 1: 0, 0, 4", "c#0 lane 1: 0, 4, 5",
                          "d#0 lane 0: 20, 20, 21"));
}

TEST(Scheduler, AJoinWaitsForItsSlowerBranchAndCopiesDoNotContend) {
  EXPECT_THAT(trace_of(R"(pipeline = [{ name = "p", stage = [
      { name = "fork", component = "wire", bytes = 2 },
      { name = "slow", component = "wire", on = "x", bytes = 9 },
      { name = "fast", component = "wire", on = "y", bytes = 3, after = ["fork"] },
      { name = "join", component = "wire", bytes = 1, after = ["slow", "fast"] }] }])"),
              ElementsAre("fork#0 lane 0: 0, 0, 2", "slow#0 lane 0: 2, 2, 11", "fast#0 lane 0: 2, 2, 5",
                          "join#0 lane 0: 11, 11, 12"));
}

TEST(Scheduler, AJobIsHeldBackUntilAnotherLeaves) {
  EXPECT_THAT(trace_of(R"(pipeline = [{ name = "p", jobs = 4, in_flight = 2, stage = [
      { component = "wire", bytes = 5 }] }])"),
              ElementsAre("wire#0 lane 0: 0, 0, 5", "wire#1 lane 0: 0, 5, 10", "wire#2 lane 0: 5, 10, 15",
                          "wire#3 lane 0: 10, 15, 20"));
}

// Pollaczek and Khinchine: an M/D/1 queue at load r waits r / (2 (1 - r)) service times on average.
TEST(Scheduler, AnMD1QueueHasItsKnownMeanWait) {
  for (const double load : {0.5, 0.8}) {
    const Summary summary = schedule(workload_of(fmt::format(
        R"(pipeline = [{{ name = "p", jobs = 2000000, arrivals = "poisson", interval = "{} ns", stage = [
           {{ component = "wire", bytes = 1000 }}] }}])",
        1000 / load)));
    const double expected = load / (2 * (1 - load)) * 1000 * kNano;
    EXPECT_NEAR(static_cast<double>(summary.queue[0].mean().count()), expected, 0.02 * expected) << load;
  }
}

TEST(Scheduler, RandomGraphsKeepTheirOrderAndNeverShareOrWasteALane) {
  RandomStream random(7);
  for (int round = 0; round < 50; ++round) {
    Workload workload{{{"one", 1}, {"three", 3}}, {{.jobs = 200, .interval = Picos(round), .poisson = true}}};
    Pipeline& pipeline = workload.pipelines[0];
    pipeline.in_flight = static_cast<std::int64_t>(random.below(4));
    for (std::uint32_t index = 0; index < 6; ++index) {
      pipeline.stages.push_back({"", random.chance(0.5) ? 1U : 0U, static_cast<Picos>(random.below(10))});
      for (std::uint32_t earlier = 0; earlier < index; ++earlier) {
        if (random.chance(0.4)) pipeline.stages.back().after.push_back(earlier);
      }
    }
    std::map<std::pair<std::uint32_t, std::uint32_t>, Picos> completions;
    std::vector<std::vector<Picos>> free_at = {std::vector<Picos>(1), std::vector<Picos>(3)};
    Picos now{};
    schedule(workload, [&](const Event& event) {
      EXPECT_LE(std::exchange(now, event.submit), event.submit);
      const Stage& stage = pipeline.stages[event.stage];
      Picos ready = stage.after.empty() ? event.submit : Picos();
      for (const std::uint32_t earlier : stage.after)
        ready = std::max(ready, completions.at({event.job, earlier}));
      std::vector<Picos>& lanes = free_at[stage.station];
      EXPECT_EQ(event.submit, ready);
      EXPECT_EQ(event.start, std::max(ready, *std::min_element(lanes.begin(), lanes.end())));
      EXPECT_LE(lanes.at(event.lane), event.start);
      completions[{event.job, event.stage}] = lanes[event.lane] = event.completion;
    });
    EXPECT_EQ(completions.size(), 1200U);
  }
}

Sample sample_of(const std::string& rows) {
  return ObservationFile{"seen.csv", profile(), &profile().component("wire", "")}.parse("bytes,time_ns\n" +
                                                                                        rows);
}

TEST(Fit, MatchesALineWorkedByHand) {
  // Means 2 and 4; covariance 5 over variance 2. The errors are 0.5, 1 and 0.5.
  const Calibration calibration = fit(sample_of("1,2\n2,3\n3,7\n"), "target", false);
  EXPECT_DOUBLE_EQ(calibration.scale, 2.5);
  EXPECT_EQ(calibration.offset.count(), -1 * kNano);
}

TEST(Fit, RecoversPlantedCoefficientsThroughNoise) {
  RandomStream random(3);
  std::string rows;
  for (int bytes = 10; bytes <= 20'000; bytes += 10)
    rows += fmt::format("{},{:.4f}\n", bytes, 1.75 * bytes + 2500 + 100 * (random.fraction() - 0.5));
  for (const bool relative : {false, true}) {
    const Calibration calibration = fit(sample_of(rows), "target", relative);
    EXPECT_NEAR(calibration.scale, 1.75, 0.001);
    EXPECT_NEAR(static_cast<double>(calibration.offset.count()), 2500 * kNano, 5 * kNano);
  }
}

TEST(Validate, MatchesErrorsWorkedByHand) {
  // Predictions of 10, 20 and 40 are out by 2, 5 and 0.
  const Errors errors = errors_of(sample_of("10,8\n20,25\n40,40\n"), &Observation::predicted);
  EXPECT_DOUBLE_EQ(errors.mean_absolute, 7.0 / 3 * kNano);
  EXPECT_DOUBLE_EQ(errors.root_mean_square, std::sqrt(29.0 / 3) * kNano);
  EXPECT_DOUBLE_EQ(errors.mean_percent, (25.0 + 20) / 3);
  EXPECT_DOUBLE_EQ(errors.max_absolute, 5 * kNano);
}

}  // namespace
}  // namespace cnuas::predict::timing
