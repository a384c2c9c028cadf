// From a scenario's text and settings to the experiment that would be simulated.
#include "predict/scenario/scenario.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

namespace cnuas::predict {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

// GPUs 0 to 3 in two servers, NVSwitches 4 and 5, leaves 6 and 7, and the spine 8. It takes 7 lines.
constexpr char kFabric[] = R"([topology]
category = "SpectrumX"
[topology.spectrum_x]
gpus = 4
gpus_per_server = 2
nics_per_asw = 2
psws = 1
)";
constexpr char kFlow[] = "[[flow]]\nname = \"push\"\nsource = 0\nsink = 2\ntraffic = { size = 90000 }\n";
constexpr char kTrace[] =
    "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 1 pp: 1 vpp: 1 ga: 1 all_gpus: 2\n1\n"
    "layer -1 1000 ALLREDUCE 65536 1000 NONE 0 1000 NONE 0 100\n";

class ScenarioFile : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& text) {
    std::ofstream(folder_ + "/" + name, std::ios::binary) << text;
    return folder_ + "/" + name;
  }
  Scenario load_text(const std::string& text, const std::vector<std::string>& settings = {}) {
    Request request{.scenario_file = write("run.toml", text)};
    for (const std::string& setting : settings) request.settings.push_back(parse_setting(setting, "--set"));
    return load_scenario(request);
  }
  // `top` is for the keys that come before every table.
  Scenario load(const std::string& tables, const std::string& top = "",
                const std::vector<std::string>& settings = {}) {
    return load_text(top + kFabric + tables, settings);
  }
  std::string refusal_of(const std::string& tables, const std::string& top = "",
                         const std::vector<std::string>& settings = {}) {
    try {
      load(tables, top, settings);
    } catch (const InputError& refusal) {
      return refusal.what();
    }
    return "it was accepted";
  }

  const std::string flow = kFlow;

 private:
  std::string folder_ = testing::TempDir() + "scenario-XXXXXX";
};

const Link& link_between(const Scenario& scenario, NodeId one, NodeId other) {
  const Topology& topology = scenario.experiment.topology;
  for (const Link& link : topology.links) {
    if (std::minmax(link.a, link.b) == std::minmax(one, other)) return link;
  }
  throw std::out_of_range("no such link");
}

TEST_F(ScenarioFile, AFlowBecomesOneOperationOnTheFabricThatWasAskedFor) {
  const Scenario scenario = load(flow, "duration = 0.25\n");
  const Topology& topology = scenario.experiment.topology;
  EXPECT_THAT((std::array{topology.gpus, topology.nvswitches, topology.switches}), ElementsAre(4, 2, 3));
  const Plan& plan = scenario.experiment.plan;
  ASSERT_THAT(plan.operations, ElementsAre(Field(&Operation::bytes, 90000)));
  EXPECT_THAT(plan.groups_of(plan.operations[0]), ElementsAre(Field(&Group::ranks, ElementsAre(0, 2))));
  EXPECT_EQ(scenario.duration, kSecond / 4);
}

TEST_F(ScenarioFile, ASettingBeatsTheFileAndALaterSettingAnEarlierOne) {
  EXPECT_EQ(load(flow).experiment.network.seed, 1);
  EXPECT_EQ(load(flow, "seed = 5\n").experiment.network.seed, 5);
  EXPECT_EQ(load(flow, "seed = 5\n", {"seed=6", "seed=7"}).experiment.network.seed, 7);
}

TEST_F(ScenarioFile, TheNetworkFollowsNcclUnlessSimaiIsNamed) {
  EXPECT_TRUE(load(flow).experiment.network.nccl);
  EXPECT_FALSE(load(flow, "fidelity = \"simai\"\n").experiment.network.nccl);
  EXPECT_TRUE(load(flow, "fidelity = \"simai\"\n", {"fidelity=nccl"}).experiment.network.nccl);
}

TEST_F(ScenarioFile, ItsIdentityIgnoresLayoutAndDurationButNoOtherValue) {
  const std::string plain = load(flow).identity;
  std::string as_windows_saves_it = "\xEF\xBB\xBF# a comment\r\nduration = 2\r\n";
  for (const char letter : kFabric + flow)
    as_windows_saves_it += letter == '\n' ? " \r\n" : std::string(1, letter);
  EXPECT_EQ(load_text(as_windows_saves_it).identity, plain);
  EXPECT_NE(load(flow, "seed = 2\n").identity, plain);
  EXPECT_NE(load(flow, "", {"loss_rate=0.01"}).identity, plain);
}

TEST_F(ScenarioFile, AMisspeltKeyIsRefusedWithItsLineAndTheKeyThatWasMeant) {
  EXPECT_THAT(refusal_of(flow + "[faults]\nloss_rat = 0.1\n"),
              AllOf(HasSubstr("run.toml:14"), HasSubstr("loss_rate")));
  EXPECT_THAT(refusal_of(flow, "", {"sead=1"}), HasSubstr("seed"));
}

TEST_F(ScenarioFile, ALaterVersionIsRefusedBeforeItsUnknownKeys) {
  EXPECT_THAT(refusal_of(flow, "novelty = 1\nversion = 99\n"), HasSubstr("use a newer"));
}

TEST_F(ScenarioFile, AStepComesAfterThoseThatItNames) {
  const std::string compute = "[[compute]]\nname = \"think\"\nhosts = [0]\nduration_ns = 700\nafter = ";
  const Scenario scenario = load(flow + compute + "\"push\"\n");
  EXPECT_THAT(scenario.experiment.plan.program(0).steps,
              Contains(AllOf(Field(&Step::duration, 700), Field(&Step::predecessors, 1))));
  EXPECT_THAT(scenario.experiment.plan.program(2).steps, Not(Contains(Field(&Step::duration, 700))));
  EXPECT_THAT(refusal_of(flow + compute + "\"posh\"\n"), AllOf(HasSubstr("run.toml:17"), HasSubstr("posh")));
}

TEST_F(ScenarioFile, ALossRateSparesNvlinkAndGivesSendersATimer) {
  const Scenario scenario = load(flow + "[faults]\nloss_rate = 0.125\n");
  EXPECT_EQ(link_between(scenario, 0, 6).loss, 0.125);
  EXPECT_EQ(link_between(scenario, 0, 4).loss, 0);
  const auto no_timer = Transport{}.retransmit_timeout;
  EXPECT_THAT(scenario.experiment.network.transports,
              Each(Field(&Transport::retransmit_timeout, Not(no_timer))));
}

TEST_F(ScenarioFile, ASlowLinkSettingReplacesTheFilesAndLeavesOtherLinksAlone) {
  const std::string slowed = flow + "[[faults.slow_link]]\nbetween = [6, 8]\nfactor = 4\n";
  const auto usual = link_between(load(flow), 6, 8).rate;
  EXPECT_EQ(link_between(load(slowed), 6, 8).rate, 100 * kGbps);
  const Scenario moved = load(slowed, "", {"slow_link=7:8:2"});
  EXPECT_EQ(link_between(moved, 6, 8).rate, usual);
  EXPECT_EQ(link_between(moved, 7, 8).rate, 200 * kGbps);
}

TEST_F(ScenarioFile, AFlappingLinkGoesAndComesBackOnceInEachPeriod) {
  const std::string flaps =
      flow + "[[faults.flapping_link]]\nbetween = [6, 8]\ntime = 1\ntimes = 2\nperiod = 5\n";
  std::vector<std::pair<Nanos, bool>> changes;
  const Scenario scenario = load(flaps + "away = 2\n");
  for (const LinkFailure& change : scenario.experiment.network.failures) {
    changes.emplace_back(std::chrono::nanoseconds(change.time).count() / kSecond,
                         change.kind == LinkFailure::Kind::kComesBack);
  }
  EXPECT_EQ(changes, (decltype(changes){{1, false}, {3, true}, {6, false}, {8, true}}));
  EXPECT_THAT(refusal_of(flaps + "away = 5\n"), HasSubstr("shorter than the period"));
}

TEST_F(ScenarioFile, AFaultMustNameALinkOrRankThatExistsAndOnlyOnce) {
  const std::string down = "[[faults.link_down]]\ntime = 1\nbetween = ";
  EXPECT_THAT(refusal_of(flow + down + "[0, 8]\n"), HasSubstr("run.toml:15"));
  EXPECT_THAT(refusal_of(flow + down + "[6, 8]\n" + down + "[8, 6]\n"), HasSubstr("given twice"));
  EXPECT_THAT(refusal_of(flow, "", {"slow_rank=4:2"}), HasSubstr("there is no rank 4"));
}

TEST_F(ScenarioFile, JobsFindTheirTracesBesideItAndTakeFreeServers) {
  write("job.trace", kTrace);
  const std::string jobs = "[[job]]\ntrace = \"job.trace\"\n[[job]]\ntrace = \"job.trace\"\nhosts = [1, 0]\n";
  EXPECT_THAT(load(jobs).jobs, ElementsAre(Field(&PlacedJob::hosts, ElementsAre(2, 3)),
                                           Field(&PlacedJob::hosts, ElementsAre(1, 0))));
  EXPECT_THAT(refusal_of(jobs + "[[job]]\ntrace = \"job.trace\"\n"), HasSubstr("run.toml"));
}

TEST_F(ScenarioFile, ItsInputFilesAreKnownEvenIfItIsRefused) {
  const std::string trace = write("job.trace", kTrace);
  const std::string file = write("run.toml", "unknown = 1\n[[job]]\ntrace = \"job.trace\"\n");
  EXPECT_THROW(load_scenario({.scenario_file = file}), Refusal);
  EXPECT_THAT(input_files({.scenario_file = file}), AllOf(Contains(file), Contains(trace)));
}

}  // namespace
}  // namespace cnuas::predict
