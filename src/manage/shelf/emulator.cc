#include "manage/shelf/emulator.h"

#include <fmt/core.h>

#include <bit>
#include <map>

#include "os/child.h"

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

}  // namespace

std::unique_ptr<Emulator> make_qemu_emulator(Emulator::Setup setup) {
  return std::make_unique<Qemu>(std::move(setup));
}

}  // namespace cnuas::manage::shelf
