// Sensor data records and FRU data, after IPMI 2.0 (table 43-1) and the FRU storage definition 1.0.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "manage/shelf/gauge.h"

namespace cnuas::manage::bmc {

// A reading has only eight bits: value = (m * raw + b) * 10^exponent.
class IpmiScale {
 public:
  explicit IpmiScale(const Gauge& gauge);

  std::uint8_t raw(double value) const;
  int m() const { return m_; }
  int exponent() const { return exponent_; }
  int b() const { return b_; }  // in the record it is b() * 10^b_exponent()
  int b_exponent() const { return b_exponent_; }

 private:
  int m_ = 1, exponent_ = -8, b_ = 0, b_exponent_ = 0;
};

std::uint8_t ipmi_sensor_type(Unit unit);

// In the order of the bits in IPMI's masks: lower non-critical, critical and non-recoverable, then the upper.
std::vector<double> ipmi_thresholds(const Gauge& gauge);

// The name is abbreviated to fit the sixteen letters allowed.
std::vector<std::uint8_t> full_sensor_record(std::uint8_t number, const std::string& name,
                                             const Gauge& gauge);

// With a product area alone.
std::vector<std::uint8_t> fru_data(const std::string& manufacturer, const std::string& model,
                                   const std::string& part_number, const std::string& serial);

}  // namespace cnuas::manage::bmc
