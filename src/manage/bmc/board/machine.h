// What a BMC's software runs on, seen from its board.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "manage/bmc/board/ipmi_port.h"
#include "manage/bmc/sideband.h"
#include "os/event_loop.h"

namespace cnuas::manage::bmc {

class Machine {
 public:
  struct Setup {
    os::EventLoop& loop;
    std::filesystem::path directory;
    std::string kind;
    const os::LoopbackPort& redfish_port;
    std::uint16_t ipmi_port;
    DatagramHandler on_ipmi_reply;
    std::function<void(Pins)> on_outputs;
    std::function<void(int status, const std::string& last_words)> on_exit;
  };

  virtual ~Machine() = default;
  // Does not wait.
  virtual void stop() = 0;

  // Our ends of its lines, each to be taken once. A machine with software of the user's has no sideband.
  os::Fd sideband, rs485;
  // Our end of the console's line, whenever the BMC has newly opened its own.
  virtual os::Fd take_console() = 0;
  virtual void set_inputs(Pins) {}
  virtual void send_ipmi(const sockaddr_in& client, Bytes datagram) = 0;

  // Its software's address to listen on, and its names for the devices gpio, console, rs485 and ipmi_line.
  Settings settings;
};

using MachineMaker = std::function<std::unique_ptr<Machine>(const Machine::Setup&)>;

// These throw Failure if something is missing, and InputError for a flash image that no chip would hold.
MachineMaker host_processes();
MachineMaker ast2600_with_our_image();
MachineMaker ast2600_with_flash(const std::filesystem::path& image);

}  // namespace cnuas::manage::bmc
