#include "base/quantity.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/file_version.h"

namespace cnuas {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr Accepted<BitRate> kRate{BitRate::bps(1), BitRate::gbps(100'000)};
constexpr Accepted<ByteSize> kSize{ByteSize(), ByteSize::gib(4096)};
constexpr Accepted<Duration> kTime{0ns, 24h};

template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing was refused";
}

template <typename Quantity>
std::string refusal(const Accepted<Quantity>& accepted, std::string_view text) {
  return refusal_of([&] { accepted.parse(text); });
}

TEST(Quantity, EverySpellingOfARateMeansTheSame) {
  for (const char* text : {"400G", "400g", "400 Gb/s", "400Gbps", "400gbit", "400 Gbit/s", "0.4Tb/s",
                           "50GB/s", "50 GBps", "4e11 b/s", "400 000 Mb/s", " 400\u00A0Gb / s\r"})
    EXPECT_EQ(kRate.parse(text).bits_per_second(), 400'000'000'000) << text;
  EXPECT_EQ(kRate.parse("1.6Tb/s").bits_per_second(), 1'600'000'000'000);
  EXPECT_EQ(kRate.parse("1 GiB/s").bits_per_second(), std::int64_t{8} << 30);
}

TEST(Quantity, ALetterAloneCountsBytesIn1024s) {
  for (const char* text : {"64M", "64m", "64 MiB", "65536K", "67108864", "0.0625G"})
    EXPECT_EQ(kSize.parse(text).in_bytes(), 64 << 20) << text;
  EXPECT_EQ(kSize.parse("64MB").in_bytes(), 64'000'000);
}

TEST(Quantity, TimesAreRoundedToTheNanosecond) {
  for (const char* text : {"500ns", "0.0005ms", "0.5 us", "0.5\u00B5s", "5e-7s", "499999ps"})
    EXPECT_EQ(kTime.parse(text).count(), 500) << text;
  EXPECT_EQ(kTime.parse("1.5 min"), 90s);
}

TEST(Quantity, ABareNumberIsInTheUnitOfItsPlaceOrIsRefused) {
  const Accepted<Duration> milliseconds{0ns, 24h, "ms"};
  EXPECT_EQ(milliseconds.parse("2.5"), 2500us);
  EXPECT_EQ(milliseconds.parse("2.5s"), 2500ms);
  EXPECT_THAT(refusal(kTime, "2.5"), HasSubstr("2.5 has no unit"));
  EXPECT_EQ(kTime.parse("0"), 0ns);
}

TEST(Quantity, AnAmbiguityIsNamed) {
  EXPECT_THAT(refusal(kRate, "400GB"), HasSubstr("Gb/s (bits a second) or GB/s (bytes a second)"));
  EXPECT_THAT(refusal(kRate, "400 GBPS"), HasSubstr("Gb/s (bits a second) or GB/s (bytes a second)"));
  EXPECT_THAT(refusal(kRate, "1,600 Gb/s"), HasSubstr("decimals or thousands"));
  EXPECT_THAT(refusal(kSize, "64KB"), HasSubstr("kB (1,000 bytes) or KiB (1,024 bytes)"));
  EXPECT_THAT(refusal(kSize, "4 Gb"), HasSubstr("bits or bytes"));
  EXPECT_THAT(refusal(kTime, "5m"), HasSubstr("min (minutes) or ms (milliseconds)"));
}

TEST(Quantity, RefusesWhatIsNotOneNumberInRange) {
  for (const char* text : {"", "G", "nan G", "inf G", "1e999G", "2 5G", "1.2.3G", "0x10G"})
    EXPECT_THAT(refusal(kRate, text), HasSubstr("is not a number and a unit")) << text;
  EXPECT_THAT(refusal(kRate, "400 GHz"), HasSubstr("the unit 'GHz' is wrong"));
  EXPECT_THAT(refusal(kRate, "-1G"), HasSubstr("must be above zero"));
  EXPECT_EQ(refusal(kRate, "101T"), "must be from 1 b/s to 100 Tb/s, not 101 Tb/s");
  EXPECT_THAT(refusal(kRate, "1e308T"), HasSubstr("must be from"));
}

TEST(Quantity, AFileGivesANumberOrAText) {
  const TomlValue file = parse_toml("a = 4e11\nb = '400G'\nc = 0.5\nd = 'fast'", "f.toml");
  const Accepted<BitRate> bits{kRate.min, kRate.max, "b/s"};
  EXPECT_EQ(bits.read(file.at("a")), BitRate::gbps(400));
  EXPECT_EQ(bits.read(file.at("b")), BitRate::gbps(400));
  EXPECT_EQ(bits.read_or(file, "absent", BitRate::gbps(1)), BitRate::gbps(1));
  EXPECT_THAT(refusal_of([&] { bits.read(file.at("c")); }), HasSubstr("f.toml:3: c: must be a whole number"));
  EXPECT_THAT(refusal_of([&] { bits.read(file.at("d")); }), HasSubstr("f.toml:4: d: 'fast' is not a number"));
}

TEST(Quantity, WhatIsPrintedCanBeRead) {
  for (const BitRate rate : {BitRate::bps(12), BitRate::mbps(2500), BitRate::gbps(2880)})
    EXPECT_EQ(kRate.parse(format_rate(rate)), rate) << format_rate(rate);
  EXPECT_EQ(kSize.parse(format_size(ByteSize::kib(1536))), ByteSize::kib(1536));
  EXPECT_EQ(kSize.parse(format_bytes(1500)), ByteSize::bytes(1500));
  EXPECT_EQ(kTime.parse(format_time(Duration(3550us))), 3550us);
}

TEST(FileVersion, RefusesALaterOrAnAbsentVersion) {
  const auto problem = [](const char* text, const FileFormat& format) {
    return refusal_of([&] { check_version(parse_toml(text, "f.toml"), format); });
  };
  EXPECT_EQ(problem("version = 1", {}), "nothing was refused");
  EXPECT_EQ(problem("", {.version_is_optional = true}), "nothing was refused");
  EXPECT_THAT(problem("", {}), HasSubstr("'version' is missing"));
  EXPECT_THAT(problem("version = 3", {"maps", 2}), HasSubstr("reads maps up to version 2, not 3"));
}

}  // namespace
}  // namespace cnuas
