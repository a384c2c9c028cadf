// What runs the modules' firmware.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "manage/shelf/backplane.h"
#include "os/event_loop.h"

namespace cnuas::manage::shelf {

// A module's two UARTs connect to the UNIX sockets named so, after its slot, in the shelf's directory.
inline constexpr char kBusSuffix[] = ".bus";
inline constexpr char kBackplaneSuffix[] = ".backplane";

class Emulator {
 public:
  struct Setup {
    os::EventLoop& loop;
    std::filesystem::path directory;
    std::filesystem::path firmware;  // the folder that has shelf.elf
    std::function<void(const std::string&)> on_death;
  };

  virtual ~Emulator() = default;
  // Neither waits. A module starts from reset each time.
  virtual void start(const std::string& module, Straps straps) = 0;
  virtual void stop(const std::string& module) = 0;
};

// These throw Failure if the program is missing.
std::unique_ptr<Emulator> make_qemu_emulator(Emulator::Setup setup);
std::unique_ptr<Emulator> make_renode_emulator(Emulator::Setup setup);

}  // namespace cnuas::manage::shelf
