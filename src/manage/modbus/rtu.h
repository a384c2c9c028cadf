// Modbus RTU frames, after "MODBUS over Serial Line" 1.02 and the application protocol 1.1b3.
// The firmware includes this too, so it uses no library.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace cnuas::manage::modbus {

inline constexpr uint32_t kBaudRate = 19'200;
inline constexpr uint32_t kBitsPerCharacter = 11;  // start, eight of data, even parity, stop

inline constexpr uint8_t kBroadcast = 0;
inline constexpr size_t kShortestFrame = 4;
inline constexpr size_t kLongestFrame = 256;
inline constexpr size_t kCrcSize = 2;
inline constexpr uint16_t kMostRegistersRead = 125;
inline constexpr uint16_t kMostRegistersWritten = 123;

enum Function : uint8_t {
  kReadHoldingRegisters = 0x03,
  kWriteSingleRegister = 0x06,
  kWriteMultipleRegisters = 0x10,
  kExceptionFlag = 0x80,
};

enum class Exception : uint8_t { kNone, kIllegalFunction, kIllegalDataAddress, kIllegalDataValue };

constexpr uint16_t word_at(const uint8_t* bytes) { return static_cast<uint16_t>(bytes[0] << 8 | bytes[1]); }

constexpr void put_word(uint8_t* bytes, uint16_t word) {
  bytes[0] = static_cast<uint8_t>(word >> 8);
  bytes[1] = static_cast<uint8_t>(word);
}

constexpr uint16_t crc16(const uint8_t* bytes, size_t size) {
  unsigned crc = 0xFFFF;
  for (size_t at = 0; at < size; ++at) {
    crc ^= bytes[at];
    for (int bit = 0; bit < 8; ++bit) crc = (crc & 1) != 0 ? crc >> 1 ^ 0xA001 : crc >> 1;
  }
  return static_cast<uint16_t>(crc);
}

// Appends the CRC, which alone goes low byte first, and gives the frame's whole size.
constexpr size_t seal(uint8_t* frame, size_t size) {
  const uint16_t crc = crc16(frame, size);
  frame[size] = static_cast<uint8_t>(crc);
  frame[size + 1] = static_cast<uint8_t>(crc >> 8);
  return size + kCrcSize;
}

constexpr bool is_sealed(const uint8_t* frame, size_t size) {
  return size >= kShortestFrame && crc16(frame, size) == 0;
}

// How long the request that begins with these bytes will be, as far as they tell: the answer may grow as more
// arrive. It is 0 for a function that we do not know, whose end only silence shows.
constexpr size_t request_size(const uint8_t* frame, size_t size) {
  if (size < 2) return kShortestFrame;
  if (frame[1] == kWriteMultipleRegisters) return size < 7 ? 9 : 9 + frame[6];
  return frame[1] == kReadHoldingRegisters || frame[1] == kWriteSingleRegister ? 8 : 0;
}

// The same for a node's reply, which is always to one of those functions or an exception.
constexpr size_t reply_size(const uint8_t* frame, size_t size) {
  if (size < 3 || (frame[1] & kExceptionFlag) != 0) return 5;
  return frame[1] == kReadHoldingRegisters ? 5 + frame[2] : 8;
}

}  // namespace cnuas::manage::modbus
