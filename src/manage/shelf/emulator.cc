#include "manage/shelf/emulator.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <bit>
#include <map>
#include <set>

#include "os/child.h"
#include "os/process.h"
#include "os/serial_line.h"

namespace cnuas::manage::shelf {
namespace {

// One process for each module.
class Qemu final : public Emulator {
 public:
  explicit Qemu(Setup setup)
      : setup_(std::move(setup)),
        program_(os::find_program("qemu-system-arm", "the package qemu-system-arm")) {}

  ~Qemu() override {
    for (auto& [module, process] : processes_) process->stop();
  }

  void start(const std::string& module, Straps straps) override {
    const os::ChildSpec spec{
        .command = {program_, "-M", "lm3s6965evb", "-nodefaults", "-no-user-config", "-display", "none",
                    "-accel", "tcg,tb-size=1", "-kernel", setup_.firmware / "shelf.elf", "-device",
                    fmt::format("loader,addr={:#x},data={:#x},data-len=4", kStrapsAddress,
                                std::bit_cast<std::uint32_t>(straps)),
                    "-serial", "unix:" + module + kBusSuffix, "-serial", "unix:" + module + kBackplaneSuffix},
        .directory = setup_.directory,
        .log = module + ".log"};
    processes_[module] = std::make_unique<os::Child>(setup_.loop, spec, [this, module](int status) {
      setup_.on_death(
          fmt::format("{}'s QEMU ended with status {}{}", module, status, processes_[module]->last_words()));
    });
  }

  void stop(const std::string& module) override { processes_.at(module)->stop(); }

 private:
  Setup setup_;
  std::string program_;
  std::map<std::string, std::unique_ptr<os::Child>> processes_;
};

// One process for all the modules, told what to do through its monitor.
class Renode final : public Emulator {
 public:
  explicit Renode(Setup setup) : setup_(std::move(setup)) {
    const std::string program = os::find_program("renode", "Renode, such as conda-forge's renode-cli");
    // Its monitor cannot take every path.
    std::filesystem::create_directory_symlink(setup_.firmware, setup_.directory / "firmware");
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
    const os::ChildSpec spec{
        .command = {program, "--disable-gui", "--console", "--plain"},
        .directory = setup_.directory,
        .log = "renode.log",
        .environment = {"XDG_CONFIG_HOME=" + setup_.directory.native(), "TMPDIR=" + setup_.directory.native(),
                        "DOTNET_EnableDiagnostics=0"},
        .input = ends.second.get()};
    process_.emplace(setup_.loop, spec, [this](int status) {
      setup_.on_death(fmt::format("Renode ended with status {}{}", status, process_->last_words()));
    });
    monitor_.emplace(setup_.loop, std::move(ends.first), [](Bytes) {});
    monitor_->send("logLevel 3\ninclude $CWD/firmware/Wire.cs\nemulation SetGlobalQuantum \"0.01\"\n");
  }

  void start(const std::string& module, Straps straps) override {
    const std::string wiring = fmt::format("uart0 WireTo \"{0}{1}\"\nuart1 WireTo \"{0}{2}\"\n", module,
                                           kBusSuffix, kBackplaneSuffix);
    if (!made_.insert(module).second) {
      return monitor_->send(fmt::format("mach set \"{}\"\n{}machine Reset\nmach clear\n", module, wiring));
    }
    monitor_->send(
        fmt::format("mach create \"{}\"\nmachine LoadPlatformDescription $CWD/firmware/board.repl\n"
                    "sysbus LoadELF $CWD/firmware/shelf.elf\nsysbus WriteDoubleWord {:#x} {:#x}\ncpu "
                    "VectorTableOffset 0\n"
                    "{}mach clear\n",
                    module, kStrapsAddress, std::bit_cast<std::uint32_t>(straps), wiring));
    // Making a machine is slow while others run, so the twelve start together.
    if (made_.size() == 2 * kSlots) monitor_->send("start\n");
  }

  // Renode 1.16 crashes when a running machine is removed, so a module that is pulled runs on, without wires.
  void stop(const std::string&) override {}

 private:
  Setup setup_;
  std::set<std::string> made_;
  std::optional<os::Child> process_;
  std::optional<os::SerialLine> monitor_;
};

}  // namespace

std::unique_ptr<Emulator> make_renode_emulator(Emulator::Setup setup) {
  return std::make_unique<Renode>(std::move(setup));
}

std::unique_ptr<Emulator> make_qemu_emulator(Emulator::Setup setup) {
  return std::make_unique<Qemu>(std::move(setup));
}

}  // namespace cnuas::manage::shelf
