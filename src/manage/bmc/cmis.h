// The memory of a 400G QSFP-DD optical module, as CMIS 5.0 lays it out.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cnuas::manage::bmc {

// The lower page, then upper pages 00h and 11h.
using CmisMemory = std::array<std::uint8_t, 3 * 128>;

// Of the first lane, where lanes differ.
struct Optics {
  std::string vendor, part_number, serial;
  double celsius = 0;
  double volts = 0;
  double transmit_watts = 0;
  double receive_watts = 0;
  bool transmitting = false;
  bool loss_of_signal = false;
};

// The module's side: it transmits if its port is enabled, and sees light if the far end does too.
CmisMemory emulate_module(const std::string& serial, bool transmitting, bool receiving);
// The BMC's side. Nothing, if it is not a QSFP-DD module or its checksum is wrong.
std::optional<Optics> read_module(const CmisMemory& memory);

std::string to_hex(const CmisMemory& memory);
std::optional<CmisMemory> from_hex(std::string_view digits);

}  // namespace cnuas::manage::bmc
