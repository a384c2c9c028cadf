// What a PSU and a BBU have in common: a file of registers, and the behaviour that keeps it up to date.
#pragma once

#include "manage/modbus/rtu.h"
#include "manage/shelf/backplane.h"

namespace cnuas::firmware {

namespace modbus = manage::modbus;
using manage::shelf::Fault;
using manage::shelf::Inputs;
using manage::shelf::kRatedWatts;
using manage::shelf::Outputs;
using manage::shelf::Straps;
using modbus::Exception;

inline constexpr char kFirmwareRevision[] = "1.0";
inline constexpr float kRoomCelsius = 25;

constexpr float clamp(float value, float low, float high) {
  return value < low ? low : value > high ? high : value;
}
constexpr uint16_t bits_if(bool condition, unsigned bits) {
  return static_cast<uint16_t>(condition ? bits : 0);
}

struct LineErrors {
  uint32_t bad_crc = 0;
  uint32_t cut_short = 0;
};

class Module {
 public:
  // Lets the time pass under the inputs that held so far, and then follows these.
  virtual void step(uint32_t milliseconds, const Inputs& inputs) = 0;
  virtual void count(const LineErrors&) {}
  const Outputs& outputs() const { return outputs_; }

  virtual bool has_registers(uint32_t first, uint32_t count) const = 0;
  uint16_t read(uint16_t number) const { return registers_[number]; }
  virtual Exception check_write(uint16_t number, uint16_t value) const = 0;
  // The value has passed check_write().
  virtual void write(uint16_t number, uint16_t value) = 0;

 protected:
  ~Module() = default;

  uint32_t read_long(uint16_t number) const { return uint32_t{read(number)} << 16 | read(number + 1); }
  void set(int number, unsigned value) { registers_[number] = static_cast<uint16_t>(value); }
  void set_long(int number, uint32_t value);
  // To the nearest whole number that the register can hold; two's complement if it is negative.
  void set_rounded(int number, float value);
  void set_text(int number, const char* text);
  // Such as "PSU-01-4", for shelf 1 and slot 4.
  void set_serial(int number, const char (&kind)[4], const Straps& straps);
  // Whole seconds that the milliseconds complete.
  uint32_t seconds_in(uint32_t milliseconds);

  Outputs outputs_;

 private:
  uint16_t registers_[manage::shelf::bbu::kEnd] = {};
  uint32_t spare_milliseconds_ = 0;
};

}  // namespace cnuas::firmware
