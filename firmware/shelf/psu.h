// A 3 kW rectifier: mains in, 51 V or 48 V out.
#pragma once

#include "module.h"

namespace cnuas::firmware {

class Psu final : public Module {
 public:
  explicit Psu(const Straps& straps);

  void step(uint32_t milliseconds, const Inputs& inputs) override;
  void count(const LineErrors& errors) override;
  bool has_registers(uint32_t first, uint32_t count) const override;
  Exception check_write(uint16_t number, uint16_t value) const override;
  void write(uint16_t number, uint16_t value) override;

 private:
  void keep_time(uint32_t milliseconds);
  void raise_alarms(const Inputs& inputs, bool overloaded);
  void measure_power(const Inputs& inputs, float watts);
  void measure_heat(const Inputs& inputs, float watts);

  bool supplying() const { return outputs_.offer == Outputs::kRatedPower; }

  bool mains_ok_ = false;
  bool converter_failed_ = false;
  Fault last_fault_ = Fault::kNone;
  uint32_t milliseconds_left_off_ = 0;
};

}  // namespace cnuas::firmware
