#include "predict/training/lowering.h"

#include <gmock/gmock.h>

#include <numeric>

#include "predict/network/fabric_design.h"
#include "predict/training/simulation.h"

namespace cnuas::predict {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Experiment lower(const std::string& header, const std::vector<std::string>& records,
                 const LoweringOptions& options = {}) {
  std::string text = fmt::format("HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: {}\n{}\n", header,
                                 records.size());
  for (const std::string& record : records) text += record + "\n";
  Notes notes;
  LoweringCounts counts;
  Experiment experiment{build_topology({.gpus = 32, .psws = 4}, "test")};
  experiment.plan =
      lower_trace(parse_trace(text, "t", true, notes), experiment.topology, {}, options, counts, notes);
  return experiment;
}

Result run(const Experiment& experiment) { return Simulation(experiment, {}).run(); }

std::string forward(const std::string& collective) {
  return "r -1 1 " + collective + " 1 NONE 0 1 NONE 0 100";
}
std::string gradient(const std::string& collective, const std::string& name = "r") {
  return name + " -1 1 NONE 0 1 NONE 0 1 " + collective + " 100";
}

TEST(Groups, FollowSimAisStridesAndRotateTheirRings) {
  const Topology topology = build_topology({.gpus = 128}, "test");
  const auto group_of_67 = [&](Activity kind) {
    const Grouping grouping = form_groups({.gpus = 128, .tp = 2, .ep = 32}, kind, topology);
    return grouping.groups()[grouping.seat_of(67).group];
  };
  EXPECT_THAT(group_of_67(Activity::kTp).ranks, ElementsAre(66, 67));
  EXPECT_THAT(group_of_67(Activity::kDpEp).ranks, ElementsAre(3, 67));
  EXPECT_EQ(group_of_67(Activity::kEp).ranks.front(), 65U);
  EXPECT_EQ(group_of_67(Activity::kDp).size(), 64U);
  EXPECT_THAT(form_groups({.gpus = 16, .tp = 2}, Activity::kDp, topology).groups()[0].rings[1],
              ElementsAre(1, 2, 3, 0, 5, 6, 7, 4));
}

TEST(Loop, TakesThreeTicksAndRoundsTimesToFloats) {
  EXPECT_EQ(run(lower("8", {forward("NONE 0")})).finish_by_rank[0], 6);
  EXPECT_EQ(run(lower("8", {"r -1 50000003 NONE 0 0 NONE 0 0 NONE 0 100"})).finish_by_rank[0],
            50'000'004 + 3);
}

TEST(Loop, DataQueueTakesTheNewestWaitingCollective) {
  const std::vector<std::string> records(3, gradient("ALLGATHER 400000"));
  const auto begins = [&](bool newest_first) {
    std::vector<Nanos> times;
    for (const OperationTimes& operation :
         run(lower("8", records, {.newest_first = newest_first})).operations)
      times.push_back(operation.first_begin);
    return times;
  };
  const std::vector<Nanos> in_order = begins(false);
  EXPECT_THAT(begins(true), ElementsAre(in_order[0], in_order[2], in_order[1]));
  EXPECT_LT(in_order[1], in_order[2]);
}

TEST(Collectives, SendWhatTheirAlgorithmsCallFor) {
  const auto traffic = [](const std::string& header, const std::string& record,
                          LoweringOptions options = {}) {
    const Traffic sent = run(lower(header, {record}, options)).traffic;
    return std::pair{sent.flows, sent.payload_bytes};
  };
  using Sent = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(traffic("8", forward("ALLGATHER 1")), Sent(32 * 8 * 7, 32 * 8 * 7 * (4096 / 64)));
  EXPECT_EQ(traffic("8", gradient("ALLREDUCE 400003")), Sent(32 * 6, 32 * 6 * 100'000));
  EXPECT_EQ(traffic("2 ep: 8", forward("ALLTOALL_EP 80000")), Sent(32 * 7, 32 * 7 * 10'000));
  EXPECT_EQ(traffic("8", forward("ALLREDUCE 40000"), {.nvls = true}), Sent(32 * 8, 32 * 8 * 10'000));
  // Each of a ring's four hops between servers becomes two.
  EXPECT_EQ(traffic("2", gradient("ALLREDUCE 64000"), {.pxn = true}),
            Sent(2 * 4 * 20 * 30, 2 * 4 * 20 * 30 * 1000));
  EXPECT_EQ(traffic("8", gradient("BROADCAST 3000001"), {.broadcast = true}),
            Sent(8 * 3 * 2, 8 * 3 * 3'000'001));
  EXPECT_EQ(traffic("8", gradient("BROADCAST 3000001")), Sent(0, 0));
}

TEST(Collectives, ThatHangSimAiAreRefusedAndRunUnderMegatron) {
  struct Case {
    std::string header;
    std::vector<std::string> records;
    std::string reason;
  };
  for (const Case& hang : std::vector<Case>{
           {"8", {forward("ALLREDUCE 0")}, "0 bytes"},
           {"8", {gradient("ALLGATHER 3")}, "round down to nothing"},
           {"8", {gradient("ALLGATHER 36000")}, "hang window"},
           {"8", {gradient("ALLGATHER 36032")}, "hang window"},
           {"8", {forward("ALLTOALL_EP 80000")}, "groups of one rank"},
           {"8", {"r -1 3000000000 NONE 0 1 NONE 0 1 NONE 0 1"}, "overflows"},
           {"16", {forward("ALLREDUCE 80000")}, "no NVSwitch in common"},
           {"8", {forward("ALLGATHER 80000"), forward("ALLREDUCE 80000")}, "after another blocking"},
           {"2", {gradient("REDUCESCATTER 80000")}, "PXN"},
       }) {
    SCOPED_TRACE(hang.reason);
    EXPECT_THAT(
        [&] { lower(hang.header, hang.records, {.nvls = true, .pxn = true}); },
        testing::ThrowsMessage<InputError>(AllOf(HasSubstr(fmt::format("t:{}:", 2 + hang.records.size())),
                                                 HasSubstr(hang.reason), HasSubstr("megatron"))));
    EXPECT_EQ(
        run(lower(hang.header, hang.records, {.fidelity = Fidelity::kMegatron, .nvls = true, .pxn = true}))
            .status,
        Result::Status::kFinished);
  }
  EXPECT_NO_THROW(lower("8", {gradient("ALLGATHER 36036"), gradient("ALLGATHER 35788")}));
}

TEST(Pipeline, BothSchedulesTakeTheTextbookTimeAndOneHoldsFewerBatches) {
  constexpr Nanos kPass = 10'000'000;
  const std::vector<std::string> records(8, fmt::format("layer -1 {0} NONE 0 {0} NONE 0 0 NONE 0 0", kPass));
  for (const auto& [schedule, most_held] :
       {std::pair{PipelineSchedule::kGpipe, 8}, {PipelineSchedule::kOneForwardOneBackward, 4}}) {
    const Experiment experiment = lower("8 pp: 4 ga: 8 pp_comm: 1000", records,
                                        {.fidelity = Fidelity::kMegatron, .schedule = schedule});
    const Result result = run(experiment);
    // Each transfer adds some microseconds.
    EXPECT_THAT(result.finish_by_rank[0],
                AllOf(testing::Gt((8 + 3) * 2 * kPass), testing::Lt((8 + 3) * 2 * kPass + 200'000)));
    EXPECT_EQ(result.traffic.flows, 2 * 3 * 8 * 8);
    int held = 0;
    int peak = 0;
    for (const Step& step : experiment.plan.program(0).steps) {
      if (step.duration == kPass) peak = std::max(peak, held += step.phase == kForward ? 1 : -1);
    }
    EXPECT_EQ(peak, most_held);
  }
}

TEST(ExpertRouting, KeepsEachSourcesTotalAndTransposes) {
  ExpertRouting routing{.seed = 5, .experts = 16, .topk = 2, .tokens = 5000, .bytes_per_copy = 3};
  const std::vector<std::int64_t> dispatch = routing.pair_bytes(0, 4);
  EXPECT_NE(dispatch, routing.pair_bytes(1, 4));
  routing.transpose = true;
  const std::vector<std::int64_t> combine = routing.pair_bytes(0, 4);
  for (std::size_t from = 0; from < 4; ++from) {
    EXPECT_EQ(std::accumulate(&dispatch[4 * from], &dispatch[4 * from] + 4, std::int64_t{0}), 30'000);
    for (std::size_t to = 0; to < 4; ++to) EXPECT_EQ(dispatch[4 * from + to], combine[4 * to + from]);
  }
  // The most popular of 16 experts alone takes 1 / H(16), or 29.6%, where an even share is 25%.
  EXPECT_GT(*std::max_element(dispatch.begin(), dispatch.begin() + 4), 30'000 * 0.33);
  routing.zipf = false;
  EXPECT_THAT(routing.pair_bytes(0, 4), testing::Each(AllOf(testing::Gt(7000), testing::Lt(8000))));
}

}  // namespace
}  // namespace cnuas::predict
