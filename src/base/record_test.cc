#include <gmock/gmock.h>

#include "base/error.h"
#include "base/json.h"
#include "base/record_table.h"

namespace cnuas {

enum class TestCounter { kSent, kDropLate, kDropBad, kCount };
template <>
inline constexpr auto kCounterTable<TestCounter> =
    counter_table<TestCounter>({{TestCounter::kSent, "sent", "sent"},
                                {TestCounter::kDropLate, "drop_late", "too late"},
                                {TestCounter::kDropBad, "drop_bad", "damaged"}});

namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array<std::string_view, 2> kStates{"up", "down"};

struct Place {
  std::string switch_;
  std::int16_t port = 0;
};

struct Report {
  Inline<Place> place;
  OneOf<kStates> state;
  double share = 0;
  std::optional<std::uint64_t> bytes;
  Omittable<std::vector<Place>> peers;
  NamedValues settings;
};

const Report kFull{.place = {{"a", -3}},
                   .state = "down",
                   .share = 1,
                   .bytes = UINT64_MAX,
                   .peers = std::vector<Place>{{"b", 8}},
                   .settings = {{"loss", 0.25}, {"down", true}, {"nth", 2}, {"drop", "ack"}}};

TEST(Record, IsWrittenWithItsMembersInTheOrderOfTheirNames) {
  EXPECT_EQ(to_json(kFull), R"({"bytes":18446744073709551615,"peers":[{"port":8,"switch":"b"}],"port":-3,)"
                            R"("settings":{"down":true,"drop":"ack","loss":0.25,"nth":2},"share":1.0,)"
                            R"("state":"down","switch":"a"})");
}

TEST(Record, HasNullForAnEmptyOptionalAndNothingForAnEmptyOmittable) {
  EXPECT_EQ(to_json(Report{}),
            R"({"bytes":null,"port":0,"settings":{},"share":0.0,"state":"up","switch":""})");
}

TEST(Record, IsReadBackAsItWasWritten) {
  for (const Report& report : {kFull, Report{}})
    EXPECT_EQ(to_json(from_json<Report>(to_json(report))), to_json(report));
}

TEST(Record, HoldsAnArrayToItsLength) {
  using Pair = std::array<int, 2>;
  EXPECT_EQ(to_json(from_json<Pair>("[3, -4]")), "[3,-4]");
  EXPECT_THROW(from_json<Pair>("[1, 2, 3]"), Failure);
}

TEST(Record, IsIndentedExceptWhereEmpty) {
  EXPECT_EQ(to_json(std::vector<std::vector<Place>>{{}, {{"a", 1}}}, JsonLayout::kIndented),
            "[\n  [],\n  [\n    {\n      \"port\": 1,\n      \"switch\": \"a\"\n    }\n  ]\n]");
}

TEST(Record, EscapesTextAndReplacesWhatIsNotUtf8) {
  EXPECT_EQ(to_json(std::string("\"\\\n\x01é\xff")), R"("\"\\\n\u0001é)"
                                                     "\xEF\xBF\xBD\"");
}

TEST(Record, NamesAMemberThatIsMissingOrOfAnotherType) {
  EXPECT_THAT([] { from_json<Place>(R"({"port": 1})"); },
              ThrowsMessage<Failure>(HasSubstr("'switch' is missing")));
  EXPECT_THAT([] { from_json<Place>(R"({"port": "1", "switch": "a"})"); },
              ThrowsMessage<Failure>(HasSubstr("'port'")));
  EXPECT_THROW(from_json<OneOf<kStates>>(R"("sideways")"), Failure);
  EXPECT_THROW(from_json<Place>("{"), JsonSyntaxError);
}

TEST(Record, HasASchema) {
  struct Row {
    std::optional<OneOf<kStates>> state;
    Omittable<std::vector<int>> ports;
  };
  EXPECT_EQ(
      json_schema(shape_of<Row>()),
      R"({"type":"object","title":"Row","properties":{"ports":{"type":"array","items":{"type":"integer"}},)"
      R"("state":{"type":"string","enum":["up","down",null],"nullable":true}},"required":["state"]})");
}

TEST(Counters, AreNamedByTheirTableAndAddUpTheirDrops) {
  Counters<TestCounter> counters;
  counters.add(TestCounter::kSent, 7);
  counters.add(TestCounter::kDropLate, 2);
  counters.add(TestCounter::kDropBad);
  EXPECT_EQ(counters.drops(), 3);
  EXPECT_EQ(to_json(counters), R"({"drop_bad":1,"drop_late":2,"sent":7})");
}

TEST(NamedValues, KeepOnlyTheTypeOfWhatNests) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  const std::string text = R"({"inner": {"deep": )" + deep + R"(, "none": null}})";
  EXPECT_EQ(read_named_values(text)->at("inner").type_name(), "object");
  const NamedValues inner = *read_named_values(text, "inner");
  EXPECT_EQ(inner.at("deep").type_name(), "array");
  EXPECT_EQ(inner.given("none"), nullptr);
  EXPECT_FALSE(read_named_values(deep));
}

TEST(Table, ShowsNothingAsADashAndAListWithCommas) {
  Table table{"A", "B", "C", "D"};
  table.add({std::optional<int>(), std::vector<int>{1, 2}, 2.0, kFull.state});
  EXPECT_EQ(table.text(), format_table({{"A", "B", "C", "D"}, {"-", "1,2", "2.0", "down"}}));
}

}  // namespace
}  // namespace cnuas
