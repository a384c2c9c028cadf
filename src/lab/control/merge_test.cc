#include "lab/control/merge.h"

#include <gmock/gmock.h>

#include "lab/control/activity_operations.h"
#include "lab/control/operation.h"
#include "lab/control/subnet_operations.h"
#include "lab/control/why_operations.h"
#include "lab/plan/lab_file.h"

namespace cnuas::lab {
namespace {

using testing::ElementsAre;
using testing::Field;

// Rack a and the blade named b are on host 0, and rack b is on host 1.
const Owners& owners() {
  static const Owners kOwners(parse_plan(R"(version = 1
                                            rack = [{name = "a", blades = 1}, {name = "b", blades = 2}]
                                            blade = [{name = "b", adapters = ["a"]}])",
                                         {.hosts = 2}));
  return kOwners;
}

template <typename Result>
Result merged(const char* operation, const std::vector<std::optional<Result>>& results, std::size_t own,
              const NamedValues& arguments = {}) {
  HostResults all{owners(), arguments, {}, own};
  for (const std::optional<Result>& result : results)
    all.results.push_back(result ? AnyValue::of(*result) : AnyValue());
  operation_named(operation).merge(all);
  return all.results[own].template as<Result>();
}

TEST(Owners, TellABladeFromASwitchOfTheSameName) {
  EXPECT_EQ(owners().of_blade("b")->host, 0);
  EXPECT_EQ(owners().of_switch("b")->host, 1);
  EXPECT_FALSE(owners().of_blade("c0"));
}

TEST(Merge, TakesEachItemFromItsHostInThePlansOrder) {
  const auto result = [](int host) {
    Status status{.pid = host, .links = {{"a:8", "b:8"}}};
    for (const char* blade : {"a0", "b0", "b"}) status.blades.push_back({.name = blade, .processes = {host}});
    return status;
  };
  Status expected = result(1);
  expected.blades[0].processes = expected.blades[2].processes = {0};
  EXPECT_EQ(to_json(merged<Status>("status", {result(0), result(1)}, 1)), to_json(expected));
  EXPECT_EQ(to_json(merged<Status>("status", {std::nullopt, result(1)}, 1)), to_json(result(1)));
}

TEST(Merge, TakesANodeFromTheHostOfItsBladeOrSwitch) {
  const auto result = [](std::uint16_t host) {
    return SubnetStatus{.nodes = {{.name = "b rxe0", .type = "adapter", .lid = host},
                                  {.name = "b", .type = "switch", .lid = host}}};
  };
  EXPECT_THAT(merged<SubnetStatus>("subnet", {result(0), result(1)}, 0).nodes,
              ElementsAre(Field(&NodeStatus::lid, 0), Field(&NodeStatus::lid, 1)));
}

TEST(Merge, KeepsTheNewestEntriesOfWhy) {
  const WhyReport first{.entries = {{.id = 1}, {.id = 5}}, .ongoing = {5}, .made = 2, .last_id = 5};
  const WhyReport second{
      .entries = {{.id = 4}, {.id = 6}}, .left_out = 1, .ongoing = {2}, .made = 3, .last_id = 6};
  EXPECT_EQ(
      to_json(merged<WhyReport>("why", {first, second}, 0, {{"last", 2}})),
      to_json(WhyReport{
          .entries = {{.id = 5}, {.id = 6}}, .left_out = 3, .ongoing = {2, 5}, .made = 5, .last_id = 6}));
}

TEST(Merge, NamesLeftoversThatOnlyAnotherHostHasEvenIfOneIsCalledLikeABlade) {
  const ProcessList other{.left_over = std::vector<LeftOver>{{7, "a0", "b1"}}};
  EXPECT_EQ(to_json(merged<ProcessList>("ps", {ProcessList{}, other}, 0)), to_json(other));
}

}  // namespace
}  // namespace cnuas::lab
