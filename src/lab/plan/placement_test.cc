#include <gmock/gmock.h>

#include <set>

#include "base/error.h"
#include "base/random.h"
#include "lab/plan/lab_file.h"
#include "lab/plan/numbering.h"

namespace cnuas::lab {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

LabPlan split(const std::string& text, std::size_t hosts, LabOptions options = {}) {
  options.hosts = hosts;
  return parse_plan("version = 1\n" + text, options);
}

std::string racks(const std::vector<std::size_t>& sizes) {
  std::string text;
  for (std::size_t index = 0; index < sizes.size(); ++index)
    text += fmt::format("[[rack]]\nname = 'r{}'\nblades = {}\n", index, sizes[index]);
  return text;
}

TEST(Placement, BalancesBladesAndKeepsNeighboursTogether) {
  EXPECT_THAT(split(racks({8, 8, 8, 8}), 2).placement.switch_hosts, ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(split(racks({24, 8, 8, 8}), 2).placement.switch_hosts, ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(split(racks({1, 1, 1, 90}), 3).placement.switch_hosts, ElementsAre(0, 0, 1, 2));
}

TEST(Placement, GivesEveryHostARackWhateverTheirSizes) {
  RandomStream random(11);
  for (int round = 0; round < 100; ++round) {
    std::vector<std::size_t> sizes(1 + random.next() % 8);
    for (std::size_t& size : sizes) size = 1 + random.next() % (random.chance(0.3) ? 60 : 3);
    const std::size_t hosts = 1 + random.next() % sizes.size();
    const std::vector<std::size_t> placed = split(racks(sizes), hosts).placement.switch_hosts;
    ASSERT_TRUE(std::ranges::is_sorted(placed));
    ASSERT_EQ(std::set(placed.begin(), placed.end()).size(), hosts) << racks(sizes);
    ASSERT_EQ(placed.back(), hosts - 1);
  }
}

TEST(Placement, DealsOutSpines) {
  EXPECT_THAT(split("[fat_tree]\nblades = 8\nradix = 4", 2).placement.switch_hosts,
              ElementsAre(0, 0, 1, 1, 0, 1));
}

TEST(Placement, KeepsABladeWithAllItsSwitches) {
  const std::string text = racks({1, 1, 1}) + "[[blade]]\nname = 'x'\nadapters = ['r2', 'r0']\n";
  EXPECT_THAT(split(text, 2).placement.switch_hosts, ElementsAre(0, 1, 0));
  EXPECT_THAT([&] { split(text, 3); }, ThrowsMessage<InputError>(HasSubstr("there are 2")));
}

TEST(Placement, RefusesWhatASplitLabLacks) {
  const auto refuses = [](const char* words) { return ThrowsMessage<InputError>(HasSubstr(words)); };
  EXPECT_THAT([] { split("", 2, {.blades = {"a0", "a1"}}); }, refuses("there is 1"));
  EXPECT_THAT([] { split("mode = 'guest'", 2); }, refuses("no guests"));
  EXPECT_THAT([] { split("", 2, {.manage = {.enabled = true}}); }, refuses("no power shelves"));
  EXPECT_THAT([] { split("network = 'loopback'", 2); }, refuses("cannot use the network 'loopback'"));
  EXPECT_EQ(split("link_layer = 'ib'", 2).network, Network::kNamespace);
}

TEST(Numbering, CountsByOneOnOneHost) {
  const Placement whole;
  Numbering ids(whole);
  EXPECT_THAT((std::array{ids.next(), ids.next(), ids.next()}), ElementsAre(1, 2, 3));
}

TEST(Numbering, NeverGivesAnotherHostsIdOrOneBelowIt) {
  const Placement second{.hosts = 3, .own_host = 1};
  Numbering ids(second);
  EXPECT_THAT((std::array{ids.next(), ids.next()}), ElementsAre(2, 5));
  ids.skip_to(9);
  EXPECT_EQ(ids.next(), 11);
  EXPECT_EQ(ids.giver_of(9), 2);
}

}  // namespace
}  // namespace cnuas::lab
