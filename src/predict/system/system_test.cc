#include "predict/system/system.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "predict/network/router.h"

namespace cnuas::predict {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Changes = std::vector<std::pair<std::string, std::string>>;

Topology h100s(std::uint32_t gpus, const Changes& changes = {}) {
  System system = load_system("h100");
  for (const auto& [key, value] : changes) set_system_key(system, key, value, "--set " + key);
  return build_cluster(system, gpus).topology;
}

std::size_t links_between(const Topology& topology, NodeId from, NodeId to) {
  return Router(topology).path({from, to}).ports.size();
}

std::size_t most_ports(const Topology& topology) {
  std::size_t most = 0;
  for (const std::vector<PortId>& ports : topology.ports_by_node()) most = std::max(most, ports.size());
  return most;
}

TEST(System, EveryBuiltInOneBuildsAtAnySize) {
  for (const std::string_view name : built_in_systems()) {
    for (const std::uint32_t gpus : {1, 2, 5, 8, 12, 72, 257, 1440, 4100}) {
      const Topology topology = build_cluster(load_system(std::string(name)), gpus).topology;
      EXPECT_EQ(topology.gpus, gpus);
      EXPECT_TRUE(gpus == 1 || links_between(topology, 0, gpus - 1) > 0) << name << " " << gpus;
    }
  }
}

TEST(System, FiguresKeepTheirUnits) {
  const System::Gpu gpu = load_system("h200").gpu;
  EXPECT_EQ(gpu.bf16_flops, 989e12);
  EXPECT_EQ(gpu.memory_bytes, std::int64_t{141} << 30);
  EXPECT_EQ(gpu.memory_bandwidth, 4.8e12);
  EXPECT_EQ(load_system("a100").gpu.fp8_flops, 0);
}

TEST(Fabric, ARailSharesALeafAndAClosServerDoes) {
  EXPECT_EQ(links_between(h100s(256), 3, 251), 2);
  EXPECT_EQ(links_between(h100s(256), 3, 12), 4);
  const Topology clos = h100s(256, {{"fabric.rails", "1"}});
  EXPECT_EQ(links_between(clos, 3, 12), 2);
  EXPECT_EQ(links_between(clos, 3, 251), 4);
}

TEST(Fabric, OversubscriptionAndParallelLinksSetTheSpines) {
  EXPECT_EQ(h100s(256).switches, 8 + 32);
  EXPECT_EQ(h100s(256, {{"fabric.oversubscription", "4"}}).switches, 8 + 8);
  const Topology bundled = h100s(256, {{"fabric.parallel_links", "8"}});
  EXPECT_EQ(bundled.switches, 8 + 4);
  EXPECT_EQ(bundled.links.size(), h100s(256).links.size());
}

TEST(Fabric, AThirdTierComesWhenTwoDoNotReach) {
  EXPECT_EQ(links_between(h100s(2048), 0, 2047), 4);
  const Topology large = h100s(16'384);
  EXPECT_EQ(links_between(large, 0, 16'383), 6);
  EXPECT_EQ(most_ports(large), 64);
  EXPECT_EQ(large.links.size(), 4 * 16'384) << "NVLink, and three tiers with a link for each GPU";
  EXPECT_THAT([] { h100s(2056, {{"fabric.tiers", "2"}}); }, ThrowsMessage<InputError>(HasSubstr("72 ports")));
}

TEST(Fabric, PlanesShareTheAdaptersRate) {
  const Topology topology = h100s(16, {{"fabric.planes", "2"}});
  EXPECT_EQ(topology.switches, 2 * h100s(16).switches);
  EXPECT_EQ(topology.links.back().rate, 200 * kGbps);
}

TEST(Cabling, TraysMakeUpARackAndOtherBladesAreServers) {
  Cabling cabling{.switches = 4, .hosts = std::vector<Cabling::Host>(36, {"tray", {0, 1, 2, 3}})};
  cabling.hosts.push_back({"storage", {0}});
  std::vector<std::string> notes;
  const Topology racks = build_topology(load_system("gb200-nvl72"), cabling, 0, notes);
  EXPECT_EQ(std::pair(racks.gpus, racks.nvswitches), std::pair(144U, 2U));
  EXPECT_THAT(notes, testing::ElementsAre(HasSubstr("'storage'")));
  EXPECT_EQ(build_topology(load_system("h100"), cabling, 0, notes).nvswitches, 36);
  EXPECT_THAT(notes.back(), HasSubstr("NVLink joins 4"));
}

TEST(System, BadValuesAreRefusedWhereTheyWereGiven) {
  EXPECT_THAT(
      [] {
        h100s(8, {{"fabric.adapter_rate", "400"}});
      },
      ThrowsMessage<InputError>(testing::StartsWith("--set fabric.adapter_rate: 400 has no unit")));
  EXPECT_THAT([] { h100s(8, {{"fabric.rails", "3"}}); }, ThrowsMessage<InputError>(HasSubstr("3 rails")));
  EXPECT_THAT([] { load_system("h10"); }, ThrowsMessage<InputError>(HasSubstr("did you mean 'h100'")));
  EXPECT_THAT([] { parse_system("version = 2", "mine.toml"); },
              ThrowsMessage<InputError>(HasSubstr("mine.toml:1: version")));
}

}  // namespace
}  // namespace cnuas::predict
