#include "lab/plan/lab_file.h"

#include <gmock/gmock.h>

#include <set>

#include "base/error.h"
#include "base/random.h"

namespace cnuas::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

LabPlan plan_of(const std::string& body, LabOptions options = {}) {
  options.file = "lab.toml";
  return parse_plan("version = 1\n" + body, options);
}

std::string refusal_of(const std::string& body, const LabOptions& options = {}) {
  try {
    plan_of(body, options);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string text_of(const LabPlan& plan, SwitchPort end) {
  return fmt::format("{}:{}", plan.switches[end.device].name, end.port);
}

// "1.4 b:3" is the adapter with address x.x.1.4, on port 3 of switch b.
std::vector<std::string> adapters_of(const LabPlan& plan, std::string_view blade) {
  std::vector<std::string> all;
  for (const AdapterPlan& adapter : plan.blades[index_of_blade(plan, blade)].adapters) {
    all.push_back(fmt::format("{}.{} {}", adapter.position >> 8, adapter.position & 0xFF,
                              text_of(plan, adapter.cabled_to)));
  }
  return all;
}

std::vector<std::string> links_of(const LabPlan& plan) {
  std::vector<std::string> all;
  all.reserve(plan.links.size());
  for (const LinkPlan& link : plan.links)
    all.push_back(text_of(plan, link.from) + " " + text_of(plan, link.to));
  return all;
}

TEST(LabFile, TheReferenceLabIsTwoRacksJoinedAtPortEight) {
  const LabPlan plan = load_plan({});
  EXPECT_EQ(plan.blades.size(), 16);
  EXPECT_THAT(adapters_of(plan, "a0"), ElementsAre("0.1 a:0"));
  EXPECT_THAT(adapters_of(plan, "b7"), ElementsAre("1.8 b:7"));
  EXPECT_THAT(links_of(plan), ElementsAre("a:8 b:8"));
  EXPECT_EQ(plan.switches[1].port_count, 10);
  EXPECT_EQ(plan.switches[1].console_port, 9);
  EXPECT_EQ(mac_of_adapter(plan.blades.back().adapters[0].position).text(), "02:00:2a:00:01:08");
}

TEST(LabFile, FurtherAdaptersTakeLaterAddressesAndPorts) {
  const LabPlan plan = plan_of(R"(rack = [{name = "r1", blades = 6, adapters_per_blade = 2}])");
  EXPECT_THAT(adapters_of(plan, "r1-1"), ElementsAre("0.2 r1:1", "0.8 r1:7"));
  EXPECT_EQ(plan.switches[0].port_count, 13);
}

TEST(LabFile, NamedPortsAreKeptWhateverTheOrderOfTheLinks) {
  const LabPlan plan = plan_of(R"(rack = [{name = "a", blades = 2}]
      switch = [{name = "top", ports = 4}]
      blade = [{name = "login", adapters = ["top"]}]
      link = [{from = "a", to = "top"}, {from = "a:2", to = "top:0", count = 2}])");
  EXPECT_THAT(links_of(plan), ElementsAre("a:4 top:3", "a:2 top:0", "a:3 top:1"));
  EXPECT_THAT(adapters_of(plan, "login"), ElementsAre("1.1 top:2"));
  EXPECT_EQ(plan.switches[1].console_port, std::nullopt);
}

TEST(LabFile, ARackOverridesTheTopOfTheFileAndSoDoesTheCommandLine) {
  const LabPlan plan = plan_of(R"(mtu = 1024
      limits = {max_inline_data = 0, max_sge = 4}
      rack = [{name = "a", blades = 1}, {name = "b", blades = 1, link_layer = "roce", limits.max_sge = 8}])",
                               {.link_layer = rdma::LinkLayer::kInfiniBand});
  const AdapterSettings& a = plan.blades[0].settings;
  const AdapterSettings& b = plan.blades[1].settings;
  EXPECT_EQ(a.link_layer, rdma::LinkLayer::kInfiniBand);
  EXPECT_EQ(a.limits.max_sge, 4);
  EXPECT_EQ(b.link_layer, rdma::LinkLayer::kEthernet);
  EXPECT_EQ(b.mtu, IBV_MTU_1024);
  EXPECT_EQ(b.limits.max_sge, 8);
  EXPECT_EQ(b.limits.max_inline_data, 0);
  EXPECT_THAT(warnings_about(plan), ElementsAre(HasSubstr("no cables lead from a0 to b0")));
}

TEST(LabFile, ChoosingBladesMovesNone) {
  const LabPlan plan = load_plan({.blades = {"b3", "a1", "b3"}});
  EXPECT_EQ(plan.blades.size(), 2);
  EXPECT_THAT(adapters_of(plan, "b3"), ElementsAre("1.4 b:3"));
  EXPECT_THAT(refusal_of("", {.blades = {"c0"}}),
              HasSubstr("there is no blade 'c0'; the choices are: a0, a1"));
}

TEST(LabFile, BladesCanBeChosenByRanges) {
  const std::vector<std::string_view> names{"a0", "a1", "a2", "r1-0", "r1-1", "r1-2", "a0-1"};
  EXPECT_THAT(blades_in_range("a0-a2", names), ElementsAre("a0", "a1", "a2"));
  EXPECT_THAT(blades_in_range("a1-2", names), ElementsAre("a1", "a2"));
  EXPECT_THAT(blades_in_range("a2-r1-0", names), ElementsAre("a2", "r1-0"));
  EXPECT_THAT(blades_in_range("r1-1-2", names), ElementsAre("r1-1", "r1-2"));
  EXPECT_THAT(blades_in_range("a0-1", names), ElementsAre("a0-1"));
  EXPECT_EQ(load_plan({.blades = {"a0-a3", "a2-b0"}}).blades.size(), 9);
  EXPECT_THAT(refusal_of("", {.blades = {"a3-a0"}}), HasSubstr("runs backwards; write a0-a3"));
  EXPECT_THAT(refusal_of("", {.blades = {"a0-a9"}}), HasSubstr("there is no blade 'a9'"));
  EXPECT_THAT(refusal_of("", {.blades = {"-"}}), HasSubstr("there is no blade '-'"));
}

TEST(LabFile, WarnsOfNoSubnetManagerWhereThereIsNoInfiniBand) {
  EXPECT_THAT(warnings_about(load_plan({.no_subnet_manager = true})), ElementsAre(HasSubstr("only RoCE")));
  EXPECT_TRUE(
      warnings_about(load_plan({.link_layer = rdma::LinkLayer::kInfiniBand, .no_subnet_manager = true}))
          .empty());
}

TEST(LabFile, EachRefusalGivesTheLineTheCauseAndTheRemedy) {
  const std::string racks = "rack = [{name = 'a'}, {name = 'b', ports = 9}]\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mtu = 9000", ":2: mtu: 9000 is not an RDMA MTU; give 256"},
      {"[[racks]]", ":2: racks: unknown key; did you mean 'rack'?"},
      {"[limits]\nmax_sge = 65", ":3: limits.max_sge: must be from 1 to 64, not 65"},
      {"[[rack]]\nname = '../x'", ":2: rack[0]: '../x' cannot be a name; use up to 48"},
      {"[[rack]]\nname = 'a'\n[[switch]]\nname = 'A'",
       ":4: switch[0]: there is already a rack or switch named 'A', from lab.toml:2"},
      {"rack = [{name = 'a', blades = 64, adapters_per_blade = 4}]",
       "limit of 252 adapters in a rack; split"},
      {"rack = [{name = 'a', ports = 7}]", "its 8 adapters do not fit on 7 ports; raise 'ports'"},
      {"switch = [{name = 's'}]", "the lab has no blades; add a [[rack]]"},
      {racks + "link = [{from = 'a', to = 'c'}]",
       ":3: link[0].to: there is no switch 'c'; the choices are: a, b"},
      {racks + "link = [{from = 'a:7', to = 'b'}]",
       ":3: link[0].from: port 7 of switch 'a' already has a cable, from lab.toml:2"},
      {racks + "link = [{from = 'a', to = 'b:9'}]", "switch 'b' has no port 9; choose one from 0 to 8"},
      {racks + "link = [{from = 'a', to = 'b', count = 2}]",
       "all 9 ports of switch 'b' are in use; raise its 'ports'"},
      {racks + "link = [{from = 'a:', to = 'b'}]", "'a:' has no port number after its colon"},
      {racks + "blade = [{name = 'a3', adapters = ['a']}]",
       ":3: blade[0]: there is already a blade named 'a3'"},
      {racks + "blade = [{name = 'x', adapters = []}]", "has 0 entries; name a switch for each"},
      {"link_layer = 'ib'\nnetwork = 'namespace'", ":3: network: blade a0 has InfiniBand adapters"},
      {"fat_tree = {blades = 129, radix = 8}", "holds at most 128 such blades, not 129; raise 'radix'"},
      {"fat_tree = {blades = 4, radix = 7}", "give an even 'radix' of 2 or more, not 7"},
      {"fat_tree = {blades = 16384, adapters_per_blade = 2, radix = 254}", "holds at most 16128"},
      {"fat_tree = {blades = 9000, adapters_per_blade = 2, radix = 254}", "past the limit of 16384 adapters"},
  };
  for (const auto& [body, expected] : cases) EXPECT_THAT(refusal_of(body), HasSubstr(expected));
}

TEST(LabFile, NeedsAVersionThatItKnows) {
  EXPECT_THAT([] { parse_plan("", {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("begin the file with: version = 1")));
  EXPECT_THAT([] { parse_plan("version = 2\nnew_key = 1", {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("use a newer Cnuas")));
}

TEST(FatTree, TakesTwoLevelsIfTheyAreEnough) {
  EXPECT_EQ(plan_of("fat_tree = {blades = 2048}").switches.size(), 64 + 32);
  const LabPlan three_levels = plan_of("fat_tree = {blades = 2048, radix = 32}");
  EXPECT_EQ(three_levels.switches.size(), 128 + 128 + 64);
  EXPECT_THAT(adapters_of(three_levels, "dx15"), ElementsAre("127.16 dx:15"));
}

TEST(FatTree, EveryShapeIsConnectedAndNotOversubscribed) {
  RandomStream random(1);
  for (int round = 0; round < 100; ++round) {
    const std::size_t half = 1 + random.below(6);
    const std::size_t adapters = 1 + random.below(half);
    const std::size_t blades = 1 + random.below(2 * half * half * (half / adapters));
    const std::string body = fmt::format("fat_tree = {{blades = {}, radix = {}, adapters_per_blade = {}}}",
                                         blades, 2 * half, adapters);
    SCOPED_TRACE(body);
    const LabPlan plan = plan_of(body);
    ASSERT_EQ(plan.blades.size(), blades);
    EXPECT_THAT(warnings_about(plan), IsEmpty());

    std::set<std::string> ports;
    std::set<std::uint16_t> positions;
    std::vector<std::size_t> up(plan.switches.size());
    std::vector<std::size_t> down(plan.switches.size());
    const auto count = [&](std::vector<std::size_t>& cables, SwitchPort end) {
      EXPECT_TRUE(end.port < 2 * half && ports.insert(text_of(plan, end)).second);
      ++cables[end.device];
    };
    for (const BladePlan& blade : plan.blades) {
      for (const AdapterPlan& adapter : blade.adapters) {
        count(down, adapter.cabled_to);
        positions.insert(adapter.position);
      }
    }
    for (const LinkPlan& link : plan.links) {
      count(up, link.from);
      count(down, link.to);
    }
    EXPECT_EQ(positions.size(), blades * adapters);
    for (std::size_t device = 0; device < up.size(); ++device)
      EXPECT_TRUE(up[device] == 0 || up[device] >= down[device]);
  }
}

}  // namespace
}  // namespace cnuas::lab
