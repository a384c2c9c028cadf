#include "base/toml_reader.h"

#include <gmock/gmock.h>

#include <functional>

#include "base/error.h"

namespace cnuas {
namespace {

using testing::HasSubstr;

std::string refusal(const std::string& text, const std::function<void(const TomlValue&)>& read = {}) {
  try {
    const TomlValue root = parse_toml(text, "f.toml");
    if (read) read(root);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(TomlReader, ReadsEachKindAndFallsBack) {
  const TomlValue root =
      parse_toml("rate = 4e11\r\nshare = 1\r\n[[rack]]\nmode = 'guest'\nup = true\n", "f.toml");
  EXPECT_EQ(root.at("rate").integer(0, INT64_MAX), 400'000'000'000);
  EXPECT_EQ(root.at("share").number(0, 1), 1.0);
  const TomlValue& rack = root.at("rack").list().at(0);
  EXPECT_EQ(rack.at("mode").choice({"host", "guest"}), 1U);
  EXPECT_TRUE(rack.boolean_or("up", false));
  EXPECT_EQ(root.table_or_empty("absent").integer_or("blades", 8, 1, 64), 8);
}

TEST(TomlReader, ErrorsNameTheLineTheKeyAndTheWayOut) {
  EXPECT_EQ(
      refusal("[[rack]]\nblads = 1", [](auto& root) { root.at("rack").list()[0].allow_keys({"blades"}); }),
      "f.toml:2: rack[0].blads: unknown key; did you mean 'blades'?");
  EXPECT_EQ(refusal("\na = 9", [](auto& root) { root.at("a").integer(1, 8); }),
            "f.toml:2: a: must be from 1 to 8, not 9");
  EXPECT_EQ(refusal("a = '9'", [](auto& root) { root.at("a").integer(1, 9); }),
            "f.toml:1: a: must be a whole number, not text in quotes");
  EXPECT_THAT(refusal("a = nan", [](auto& root) { root.at("a").number(0, 1); }), HasSubstr("not nan"));
  EXPECT_THAT(refusal("[a]", [](auto& root) { root.at("a").at("b"); }),
              HasSubstr("a: the key 'b' is missing"));
  EXPECT_THAT(refusal("a = 1\na = 2"), HasSubstr("f.toml:2: is not valid TOML"));
  for (const char* unquoted : {"rate = 400G", "a = ib", "a = roce", "a = fast", "a = “b”"}) {
    EXPECT_THAT(refusal(unquoted), HasSubstr("straight quotes"));
  }
}

TEST(TomlReader, DeepNestingIsRefusedButDotsInTextAreNot) {
  std::string key = "a";
  for (int i = 0; i < 100'000; ++i) key += ".\",\"";
  EXPECT_THAT(refusal(key + " = 1"), HasSubstr("nested deeper"));
  EXPECT_THAT(refusal("a = " + std::string(100, '[') + std::string(100, ']')), HasSubstr("nested deeper"));
  const std::string dots(100, '.');
  EXPECT_EQ(refusal("a = \"\\\"" + dots + "\" # it's" + dots + "\nb = '''\n" + dots + "'''"), "accepted");
}

}  // namespace
}  // namespace cnuas
