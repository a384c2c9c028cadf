// How a BMC meets its board, apart from the console and RS-485: GPIO pins, and a sideband line that stands
// for the board's EEPROM and I2C buses. On the sideband each message is a line of words.
//
//   from the BMC   hello                    it has started, and wants its settings
//                  ready                    its services answer
//   to the BMC     set NAME VALUE           a setting
//                  start                    that was the last of them
//                  reading NAME NUMBER      a sensor on the board
//                  port N PEER [MEMORY]     a switch's port, and its optical module's memory in hex
//   both ways      pins BITS                those that the sender asserts, where there is no GPIO controller
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace cnuas::manage::bmc {

// Bit N is line kFirstGpioLine + N of the AST2600's first GPIO controller.
enum Pin : std::uint32_t {
  kPowerOut = 1 << 0,
  kResetOut = 1 << 1,
  kPowerGood = 1 << 2,
  kPostComplete = 1 << 3,
  kPowerButton = 1 << 4,
  kIdentifyButton = 1 << 5,
  kPowerLed = 1 << 6,
  kIdentifyLed = 1 << 7,
  kFaultLed = 1 << 8,
};
using Pins = std::uint32_t;

inline constexpr unsigned kPinCount = 9;
inline constexpr unsigned kFirstGpioLine = 8;  // GPIOB0
inline constexpr Pins kOutputPins = kPowerOut | kResetOut | kPowerLed | kIdentifyLed | kFaultLed;
inline constexpr Pins kInputPins = kPowerGood | kPostComplete | kPowerButton | kIdentifyButton;
// As x86-power-control has them by default.
inline constexpr Pins kActiveLowPins = kPowerOut | kResetOut | kPostComplete | kPowerButton | kIdentifyButton;

constexpr Pins with(Pins pins, Pin pin, bool asserted) { return asserted ? pins | pin : pins & ~Pins{pin}; }

// name, kind (sled, tor or rack), uuid, user, password; address, redfish_port and ipmi_port; the devices
// gpio, console, rs485 and ipmi_line, where there is one; peak_watts; and for a sled, cpus, memory_mib and
// accelerators.
using Settings = std::map<std::string, std::string, std::less<>>;

// The first word, and what follows its space.
inline std::pair<std::string_view, std::string_view> split_word(std::string_view line) {
  const std::size_t space = line.find(' ');
  return {line.substr(0, space), space == std::string_view::npos ? "" : line.substr(space + 1)};
}

}  // namespace cnuas::manage::bmc
