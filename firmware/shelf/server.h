// The Modbus RTU server: bytes and silences in, replies out.
//
// On a real wire 3.5 characters of silence end a frame. An emulated processor may be held up for far longer
// than that in the middle of one. So a request ends as soon as its length and CRC agree, and silence only has
// to settle the rest: unknown functions, bad CRCs and noise.
#pragma once

#include "module.h"

namespace cnuas::firmware {

class Server {
 public:
  static constexpr uint32_t kSilenceMilliseconds = 10;
  // How long the beginning of a request waits for its end.
  static constexpr uint32_t kPatienceMilliseconds = 500;

  Server(uint8_t address, Module& module) : address_(address), module_(module) {}

  // Both give the size of the reply that is now due, or 0.
  size_t receive(uint8_t byte);
  size_t pass_silence(uint32_t milliseconds);
  const uint8_t* reply() const { return reply_; }

  // While this holds, it wants to be told of each kSilenceMilliseconds.
  bool within_frame() const { return size_ > 0; }

 private:
  size_t serve(const uint8_t* request, size_t size);
  Exception read(const uint8_t* request, size_t& reply_size);
  Exception write(uint16_t first, uint16_t count, const uint8_t* values);
  Exception carry_out(const uint8_t* request, size_t size, size_t& reply_size);

  uint8_t address_;
  Module& module_;
  uint8_t heard_[modbus::kLongestFrame] = {};
  size_t size_ = 0;
  uint32_t silent_for_ = 0;
  uint8_t reply_[modbus::kLongestFrame] = {};
  LineErrors errors_;
};

}  // namespace cnuas::firmware
