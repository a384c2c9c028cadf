#include "lab/split/merge.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "lab/plan/lab_file.h"

namespace cnuas::lab::split {
namespace {

using nlohmann::json;

// Rack a and the blade named b are on host 0, and rack b is on host 1.
const Owners kOwners(parse_plan(R"(version = 1
                                   rack = [{name = "a", blades = 1}, {name = "b", blades = 2}]
                                   blade = [{name = "b", adapters = ["a"]}])",
                                {.hosts = 2}));

TEST(Owners, KnowWhatArgumentsAreAbout) {
  EXPECT_EQ(kOwners.host_of(R"({"blade": "b"})"_json), 0);
  EXPECT_EQ(kOwners.host_of(R"({"switch": "b", "port": 1})"_json), 1);
  EXPECT_EQ(kOwners.host_of(R"({"rack": "b"})"_json), 1);
  EXPECT_EQ(kOwners.host_of(R"({"name": "b rxe0", "type": "adapter"})"_json), 0);
  EXPECT_EQ(kOwners.host_of(R"({"name": "b", "type": "switch"})"_json), 1);
  EXPECT_EQ(kOwners.host_of(R"({"blade": "c0"})"_json), std::nullopt);
}

TEST(Owners, TakeEachItemFromItsHostInThePlansOrder) {
  const auto result = [](int host) {
    json lists{{"pid", host}, {"links", {{{"from", "a:8"}}}}};
    for (const char* blade : {"a0", "b0", "b"}) lists["blades"].push_back({{"blade", blade}, {"by", host}});
    return lists;
  };
  EXPECT_EQ(kOwners.merge({result(0), result(1)}, 1), R"({"pid": 1, "links": [{"from": "a:8"}], "blades": [
      {"blade": "a0", "by": 0}, {"blade": "b0", "by": 1}, {"blade": "b", "by": 0}]})"_json);
  EXPECT_EQ(kOwners.merge({json(), result(1)}, 1), result(1));
}

TEST(Owners, KeepTheNewestEntriesOfWhy) {
  const json first = R"({"entries": [{"id": 1, "blade": "a0"}, {"id": 5, "blade": "a0"}], "ongoing": [5],
                         "left_out": 0, "made": 2, "last_id": 5})"_json;
  const json second = R"({"entries": [{"id": 4, "blade": "b0"}, {"id": 6, "blade": "b1"}], "ongoing": [2],
                          "left_out": 1, "made": 3, "last_id": 6})"_json;
  EXPECT_EQ(merge_why(kOwners, {first, second}, 0, 2),
            R"({"entries": [{"id": 5, "blade": "a0"}, {"id": 6, "blade": "b1"}], "ongoing": [2, 5],
                "left_out": 3, "made": 5, "last_id": 6})"_json);
}

}  // namespace
}  // namespace cnuas::lab::split
