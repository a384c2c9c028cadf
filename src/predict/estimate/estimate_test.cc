#include "predict/estimate/estimate.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/random.h"
#include "predict/estimate/census.h"
#include "predict/estimate/excerpt.h"
#include "predict/estimate/samples.h"
#include "predict/estimate/statistics.h"
#include "predict/system/system.h"
#include "predict/training/lowering.h"
#include "predict/training/model_trace.h"

namespace cnuas::predict {
namespace {

// Two servers, with a leaf each and 2:1 above them. Nothing but the all-to-alls is large.
Experiment moe(std::int64_t micro_batches, Fidelity fidelity = Fidelity::kNccl, std::int64_t sequence = 512) {
  System system = load_system("h100");
  system.fabric.rails = 1;
  system.fabric.leaf_ports = 8;
  system.fabric.oversubscription = 2;
  Cluster cluster = build_cluster(system, 16);
  if (fidelity != Fidelity::kNccl) cluster.network.nccl.reset();
  const Trace trace = trace_for_model({.layers = 1,
                                       .hidden = 128,
                                       .ffn = 128,
                                       .sequence = sequence,
                                       .vocabulary = 128,
                                       .experts = 16,
                                       .topk = 2,
                                       .gpus = 16,
                                       .tp = 2,
                                       .ep = 8,
                                       .global_batch = 8 * micro_batches,
                                       .tflops = 400});
  LoweringCounts counts;
  Notes notes;
  Plan plan = lower_trace(trace, cluster.topology, cluster.network.transports[0], usual_options(fidelity),
                          counts, notes);
  return {std::move(cluster.topology), std::move(cluster.network), std::move(plan)};
}

// Gives the share of the packets that the estimate simulated.
double expect_near_exact(const Experiment& experiment, double budget = kPacketBudget) {
  const Result exact = Simulation(experiment, {}).run();
  const Result estimated = estimate(experiment, {}, {}, budget);
  EXPECT_NEAR(static_cast<double>(estimated.finish) / static_cast<double>(exact.finish), 1, 0.03);
  return estimated.estimate.value_or(Estimate{}).packets_simulated /
         static_cast<double>(exact.traffic.fabric_data_packets);
}

TEST(Estimate, ARunWithNothingToSkipIsExact) {
  const Experiment experiment = moe(1);
  const Result estimated = estimate(experiment, {});
  EXPECT_EQ(estimated.finish_by_rank, Simulation(experiment, {}).run().finish_by_rank);
  EXPECT_EQ(estimated.estimate.value_or(Estimate{.margin = 1}).margin, 0);
}

TEST(Estimate, SamplesCollectivesThatRepeat) {
  for (const Fidelity fidelity : {Fidelity::kNccl, Fidelity::kMegatron})
    EXPECT_LT(expect_near_exact(moe(50, fidelity)), 0.4);
}

TEST(Estimate, SlicesCollectivesThatPassTheBudget) {
  for (const Fidelity fidelity : {Fidelity::kNccl, Fidelity::kMegatron}) {
    Experiment experiment = moe(4, fidelity, 16'384);
    for (Link& link : experiment.topology.links) {
      if (experiment.topology.is_fabric_switch(link.a)) link.rate = link.rate * 16;  // nothing congests
    }
    EXPECT_LT(expect_near_exact(experiment, 40'000), 0.35);
  }
}

TEST(Estimate, SaysWhenSlicesAreTooShortForCongestionControl) {
  EXPECT_THAT(estimate(moe(4, Fidelity::kNccl, 16'384), {}, {}, 40'000).estimate.value_or(Estimate{}).notes,
              testing::ElementsAre(testing::HasSubstr("too short")));
}

TEST(Estimate, ASlowRankSlowsTheMeetingsThatArePredictedToo) {
  Experiment experiment = moe(50);
  const Nanos usual = estimate(experiment, {}).finish;
  experiment.plan.compute_slowdown[11] = 300;
  EXPECT_GT(estimate(experiment, {}).finish, usual + usual / 2);
  expect_near_exact(experiment);
}

TEST(Census, CountsTheMeetingsOfLikeCollectivesAndTheirPackets) {
  const Experiment experiment = moe(5);
  const Census census(experiment);
  const Family most = std::ranges::max(census.families(), {}, &Family::packets);
  EXPECT_EQ(most.repeats, 5 * 4);
  // Each rank has two copies of half of the activations, and half of those leave its server.
  EXPECT_EQ(most.packets_of_a_round, 16 * (512 * 128 * 2) / 2 / 4096);
  EXPECT_FALSE(has_independent_ranks(experiment.plan));
}

TEST(Excerpt, KeepsTheTimeBeforeAnOperationAndDropsTheOthers) {
  Experiment experiment = moe(3);
  std::vector<bool> kept(experiment.plan.operations.size());
  kept.back() = true;
  Nanos before = 0;
  for (const Step& step : experiment.plan.programs[0].steps) {
    if (step.operation == kept.size() - 1) break;
    before += step.in_background ? 0 : step.duration;
  }
  experiment.plan = excerpt_of(experiment.plan, kept);
  const Result result = Simulation(experiment, {}).run();
  EXPECT_EQ(result.operations.back().first_begin, before);
  EXPECT_EQ(std::ranges::count(result.operations, kNoTime, &OperationTimes::first_begin), kept.size() - 1);
}

double normal(RandomStream& random) {
  double sum = -6;
  for (int draw = 0; draw < 12; ++draw) sum += random.fraction();
  return sum;
}

TEST(Statistics, StudentsValuesAreThoseOfTheTables) {
  EXPECT_NEAR(student_95(9), 2.262, 0.005);
  EXPECT_NEAR(student_95(30), 2.042, 0.001);
}

TEST(Statistics, ARandomWalkEndsWithinItsMarginNineteenTimesInTwenty) {
  RandomStream random(1);
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> places{0};
    while (places.size() < 9) places.push_back(places.back() + normal(random));
    held += std::abs(places[8] - places[3]) <= random_walk_margin(std::span(places).first(4), 5) ? 1 : 0;
  }
  EXPECT_NEAR(held, 1900, 40);
}

// The level changes after every 6 samples, and again for the 100 meetings that are predicted.
TEST(Samples, TheMarginHoldsWhatComesWithOrWithoutDrift) {
  RandomStream random(1);
  for (const double drift : {0, 20}) {
    int held = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      Samples samples;
      for (int stretch = 0; stretch < 8; ++stretch) {
        const double level = 1000 + drift * normal(random);
        for (int sample = 0; sample < 6; ++sample) samples.add(0, level + 20 * normal(random));
      }
      const double level = 1000 + drift * normal(random);
      double error = 0;
      for (std::uint32_t turn = 0; turn < 100; ++turn)
        error += (samples.predict(0, turn) - level - 20 * normal(random)) / 100;
      held += std::abs(error) <= 1000 * samples.margin() ? 1 : 0;
    }
    EXPECT_GT(held, 900) << drift;
    EXPECT_LT(held, 995) << drift;
  }
}

TEST(Samples, SeriesThatDifferOnlyByNoiseArePredictedAlike) {
  RandomStream random(1);
  Samples alike, apart;
  for (std::uint32_t series = 0; series < 200; ++series) {
    for (int sample = 0; sample < 3; ++sample) {
      alike.add(series, 1000 + 50 * normal(random));
      apart.add(series, 1000 + 10 * series + normal(random));
    }
  }
  const auto mean = [](Samples& samples, std::uint32_t series) {
    return (samples.predict(series, 0) + samples.predict(series, 1) + samples.predict(series, 2)) / 3;
  };
  for (std::uint32_t series = 0; series < 200; ++series) {
    EXPECT_NEAR(mean(alike, series), 1000, 25);
    EXPECT_NEAR(mean(apart, series), 1000 + 10 * series, 3);
  }
}

}  // namespace
}  // namespace cnuas::predict
