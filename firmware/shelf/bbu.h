// A battery backup unit: eleven lithium cells in series, with a charger and a 3 kW discharger.
#pragma once

#include "module.h"

namespace cnuas::firmware {

class Bbu final : public Module {
 public:
  explicit Bbu(const Straps& straps);

  void step(uint32_t milliseconds, const Inputs& inputs) override;
  bool has_registers(uint32_t first, uint32_t count) const override;
  Exception check_write(uint16_t number, uint16_t value) const override;
  void write(uint16_t number, uint16_t value) override;

 private:
  void pass_time(double seconds);
  void choose_current(const Inputs& inputs);
  void report_charge();
  void report_status(const Inputs& inputs);
  void measure_heat(const Inputs& inputs);

  float fraction() const;
  float open_circuit_volts() const;

  double amp_hours_;
  double amp_hours_delivered_ = 0;
  double seconds_discharging_ = 0;
  float amps_ = 0;  // into the pack
  float speed_ = 1;
  bool converter_failed_ = false;
};

}  // namespace cnuas::firmware
