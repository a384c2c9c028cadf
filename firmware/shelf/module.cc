#include "module.h"

namespace cnuas::firmware {

void Module::set_long(int number, uint32_t value) {
  set(number, value >> 16);
  set(number + 1, value);
}

void Module::set_rounded(int number, float value) {
  // The offset makes truncation round the same way on both sides of zero.
  constexpr float kOffset = 32768;
  set(number, static_cast<unsigned>(clamp(value, -kOffset, 65535) + kOffset + 0.5F) - 32768U);  // NOLINT
}

void Module::set_text(int number, const char* text) {
  for (int at = 0; text[at] != '\0'; ++at) {
    registers_[number + at / 2] |= static_cast<uint16_t>(text[at] << (at % 2 == 0 ? 8 : 0));
  }
}

void Module::set_serial(int number, const char (&kind)[4], const Straps& straps) {
  const auto digit = [](int value) { return static_cast<char>('0' + value % 10); };
  const char tail[] = {digit(straps.shelf / 10), digit(straps.shelf), '-', digit(straps.slot), '\0'};
  const char head[] = {kind[0], kind[1], kind[2], '-', '\0'};
  set_text(number, head);
  set_text(number + 2, tail);
}

uint32_t Module::seconds_in(uint32_t milliseconds) {
  const uint32_t total = spare_milliseconds_ + milliseconds;
  spare_milliseconds_ = total % 1000;
  return total / 1000;
}

}  // namespace cnuas::firmware
