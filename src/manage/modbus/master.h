// The one Modbus RTU master, on libmodbus. Every call blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "os/fd.h"

struct _modbus;

namespace cnuas::manage::modbus {

class Master {
 public:
  using Words = std::vector<std::uint16_t>;

  // On a serial line. Throws Failure if the device cannot be opened.
  explicit Master(const std::string& device);
  // On a connected socket that carries RTU frames, as a serial device server's does. SIGPIPE must be ignored.
  explicit Master(os::Fd socket);

  // Holding registers. Gives nothing if the device refuses, or does not begin to answer in time.
  std::optional<Words> read(std::uint8_t address, int first, int count, Duration patience);
  void write(std::uint8_t address, int first, const Words& words, Duration patience);

  bool has_lost_socket() const { return lost_; }
  // Ends a call that waits on the socket. Any thread may call it.
  void hang_up();

 private:
  void prepare(std::uint8_t address, Duration patience);

  os::Fd socket_;
  std::shared_ptr<_modbus> context_;
  bool lost_ = false;
};

}  // namespace cnuas::manage::modbus
