#include "manage/bmc/services/ipmi_records.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace cnuas::manage::bmc {
namespace {

using Octets = std::vector<std::uint8_t>;

constexpr int kLargestFactor = 511;  // m and b have ten bits, with the sign
constexpr std::size_t kLongestName = 16;
constexpr std::uint8_t kAsciiText = 0xC0;

struct UnitCodes {
  std::uint8_t sensor_type;
  std::uint8_t unit;
};

// In the order of Unit's enumerators.
constexpr std::array<UnitCodes, 6> kCodes{
    {{0x0B, 6}, {0x02, 4}, {0x03, 5}, {0x01, 1}, {0x04, 18}, {0x0B, 0}}};

std::string abbreviate(std::string name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kShortForms{{{"temperature", "temp"},
                                                                                      {"utilization", "util"},
                                                                                      {"input", "in"},
                                                                                      {"output", "out"},
                                                                                      {"battery", "bat"},
                                                                                      {"voltage", "volts"},
                                                                                      {"current", "amps"},
                                                                                      {"power", "pwr"}}};
  for (const auto& [word, shorter] : kShortForms) {
    const std::size_t at = name.find(word);
    if (name.size() > kLongestName && at != std::string::npos) name.replace(at, word.size(), shorter);
  }
  return name.substr(0, kLongestName);
}

void append(Octets& octets, std::initializer_list<int> values) {
  for (const int value : values) octets.push_back(static_cast<std::uint8_t>(value));
}

void append_text(Octets& octets, const std::string& text) {
  append(octets, {kAsciiText | static_cast<int>(text.size())});
  octets.insert(octets.end(), text.begin(), text.end());
}

void append_checksum(Octets& octets) { append(octets, {-std::accumulate(octets.begin(), octets.end(), 0)}); }

}  // namespace

// Steps are 1, 2 or 5 times a power of ten, so that round values stay round.
IpmiScale::IpmiScale(const Gauge& gauge) {
  const double span = (gauge.max - gauge.min) * (1 - 1e-9);
  while (255 * m_ * std::pow(10, exponent_) < span && exponent_ < 7) {
    if (m_ == 5) ++exponent_;
    m_ = m_ == 1 ? 2 : m_ == 2 ? 5 : 1;
  }
  double offset = gauge.min / std::pow(10, exponent_);
  for (; std::abs(offset) > kLargestFactor; offset /= 10) ++b_exponent_;
  b_ = static_cast<int>(std::lround(offset));
}

std::uint8_t IpmiScale::raw(double value) const {
  if (std::isnan(value)) return 0;
  const double steps = (value / std::pow(10, exponent_) - b_ * std::pow(10, b_exponent_)) / m_;
  return static_cast<std::uint8_t>(std::lround(std::clamp(steps, 0.0, 255.0)));
}

std::uint8_t ipmi_sensor_type(Unit unit) { return kCodes[static_cast<std::size_t>(unit)].sensor_type; }

std::vector<double> ipmi_thresholds(const Gauge& gauge) {
  return {gauge.warning.low, gauge.critical.low, kNoValue, gauge.warning.high, gauge.critical.high, kNoValue};
}

Octets full_sensor_record(std::uint8_t number, const std::string& name, const Gauge& gauge) {
  const IpmiScale scale(gauge);
  const std::vector<double> limits = ipmi_thresholds(gauge);
  int readable = 0;
  for (std::size_t bit = 0; bit < limits.size(); ++bit) readable |= std::isnan(limits[bit]) ? 0 : 1 << bit;

  Octets record;
  append(record, {0, 0, 0x51, 0x01, 0});                 // the header; its length comes below
  append(record, {0x20, 0, number, 0x17, 1});            // the BMC's own sensor, in the system chassis
  append(record, {0x03, readable != 0 ? 0x44 : 0x40});   // scanning; re-arms itself, thresholds readable
  append(record, {ipmi_sensor_type(gauge.unit), 0x01});  // of the threshold kind
  append(record, {0, (readable & 7) << 4, 0, readable >> 3 << 4, readable, 0});
  append(record,
         {gauge.unit == Unit::kPercent ? 1 : 0, kCodes[static_cast<std::size_t>(gauge.unit)].unit, 0, 0});
  append(record, {scale.m(), scale.m() >> 8 << 6, scale.b(), (scale.b() >> 8 & 3) << 6, 0});
  append(record, {(scale.exponent() & 0xF) << 4 | scale.b_exponent(), 0, 0, 0, 0, 0xFF, 0});
  for (auto limit = limits.rbegin(); limit != limits.rend(); ++limit) record.push_back(scale.raw(*limit));
  append(record, {0, 0, 0, 0, 0});  // no hysteresis
  append_text(record, abbreviate(name));
  record[4] = static_cast<std::uint8_t>(record.size() - 5);
  return record;
}

Octets fru_data(const std::string& manufacturer, const std::string& model, const std::string& part_number,
                const std::string& serial) {
  constexpr std::size_t kLongestField = 63;
  Octets area{1, 0, 0};
  // Then come the version, the serial number, the asset tag and the file's id. A field of one letter would
  // read as the end mark.
  for (const std::string& field : {manufacturer, model, part_number, {}, serial, {}, {}}) {
    append_text(area, field.size() == 1 ? field + " " : field.substr(0, kLongestField));
  }
  area.push_back(kAsciiText | 1);
  area.resize(area.size() | 7);
  area[1] = static_cast<std::uint8_t>((area.size() + 1) / 8);
  append_checksum(area);

  Octets data{1, 0, 0, 0, 1, 0, 0};
  append_checksum(data);
  data.insert(data.end(), area.begin(), area.end());
  return data;
}

}  // namespace cnuas::manage::bmc
