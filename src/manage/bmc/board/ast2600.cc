// A BMC on QEMU's AST2600. UART 5 is its own console, 1 the host's console, 2 RS-485 and 3 the sideband.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <cstdio>

#include "base/error.h"
#include "manage/bmc/board/ethernet_tap.h"
#include "manage/bmc/board/machine.h"
#include "manage/bmc/board/redfish_relay.h"
#include "os/child.h"
#include "os/process.h"
#include "os/serial_line.h"
#include "os/socket_owner.h"

namespace cnuas::manage::bmc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::uint16_t kHttpsPort = 443;
constexpr std::uint16_t kIpmiPort = 623;
// The registers of GPIO groups A to D.
constexpr unsigned kGpioData = 0x000;
constexpr unsigned kGpioDirection = 0x004;

class Ast2600 final : public Machine {
 public:
  // `ours` says whether the software is Cnuas's, which is told its ports. Serial over LAN needs the same
  // number inside and out.
  Ast2600(const Setup& setup, Words command, bool ours)
      : ours_(ours),
        ipmi_port_(setup.ipmi_port),
        on_outputs_(setup.on_outputs),
        redfish_(setup.loop, setup.redfish_port, [this](os::Owner caller) { return admits(caller); }) {
    settings = {{"address", "0.0.0.0"},
                {"gpio", "/dev/gpiochip0"},
                {"console", "/dev/ttyS0"},
                {"rs485", "/dev/ttyS1"}};
    os::ChildSpec spec{.directory = setup.directory, .log = "qemu.log"};
    std::vector<os::Fd> far_ends;
    const auto add = [&](const Words& words) { command.insert(command.end(), words.begin(), words.end()); };
    const auto connect = [&] {
      std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
      spec.inherited.push_back(far_ends.emplace_back(std::move(ends.second)).get());
      return std::move(ends.first);
    };
    const auto add_line = [&](const char* option, const std::string& id) {
      os::Fd line = connect();
      add({"-chardev", fmt::format("socket,id={},fd={}", id, spec.inherited.back()), option,
           "chardev:" + id});
      return line;
    };

    add({"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-accel", "tcg,tb-size=128"});
    add({"-chardev", "socket,id=own,path=console.sock,server=on,wait=off,logfile=console.log,logappend=on",
         "-serial", "chardev:own"});
    console_ = add_line("-serial", "console");
    rs485 = add_line("-serial", "rs485");
    if (ours) sideband = add_line("-serial", "sideband");
    monitor_.emplace(setup.loop, add_line("-qmp", "monitor"),
                     os::split_lines([this](std::string_view line) { take_monitors_line(line); }));
    monitor_->send(R"({"execute": "qmp_capabilities"})");
    monitor_->send(R"({"execute": "human-monitor-command", "arguments": {"command-line": "info usernet"}})");

    // The machine is on hub 0 and QEMU's network on hub 1, and the tap joins the two.
    os::Fd machine = connect();
    add({"-net", fmt::format("nic,macaddr={}", kGuestMac), "-net",
         fmt::format("socket,fd={}", spec.inherited.back())});
    os::Fd network = connect();
    add({"-netdev", fmt::format("socket,id=tap,fd={}", spec.inherited.back()), "-netdev",
         fmt::format("user,id=user,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:0-{}:{}", kGuestAddress,
                     ours ? setup.redfish_port.number : kHttpsPort),
         "-netdev", "hubport,id=to_tap,hubid=1,netdev=tap", "-netdev",
         "hubport,id=to_user,hubid=1,netdev=user"});
    tap_.emplace(setup.loop,
                 EthernetTap::Spec{std::move(machine), std::move(network), ours ? setup.ipmi_port : kIpmiPort,
                                   setup.on_ipmi_reply,
                                   [this](std::uint16_t port) { return redfish_.confirm(port); }});

    // QEMU has no event for an output pin. Polling could miss a pulse, and a trace of the writes cannot.
    std::array<int, 2> trace{};
    os::checked(pipe2(trace.data(), O_CLOEXEC), "make a pipe");
    spec.inherited.push_back(far_ends.emplace_back(trace[1]).get());
    add({"-trace", "aspeed_gpio_write", "-D", fmt::format("/proc/self/fd/{}", trace[1])});
    trace_.emplace(setup.loop, os::Fd(trace[0]),
                   os::split_lines([this](std::string_view line) { take_trace(line); }));

    spec.command = std::move(command);
    process_.emplace(setup.loop, spec,
                     [this, tell = setup.on_exit](int status) { tell(status, process_->last_words()); });
  }

  void stop() override { process_->stop(); }
  os::Fd take_console() override { return std::move(console_); }

  void send_ipmi(const sockaddr_in& client, Bytes datagram) override {
    if (admits(os::owner_of_socket(IPPROTO_UDP, client, os::loopback_address(ipmi_port_))))
      tap_->send_ipmi(client, datagram);
  }

  void set_inputs(Pins inputs) override {
    const Pins changed = inputs_ ? *inputs_ ^ inputs : kInputPins;
    inputs_ = inputs;
    for (unsigned pin = 0; pin < kPinCount; ++pin) {
      if ((changed >> pin & 1) == 0) continue;
      const unsigned line = kFirstGpioLine + pin;
      monitor_->send(fmt::format(R"({{"execute": "qom-set", "arguments": {{"path": "/machine/soc/gpio", )"
                                 R"("property": "gpio{:c}{}", "value": {}}}}})",
                                 'A' + line / 8, line % 8, ((inputs ^ kActiveLowPins) >> pin & 1) != 0));
    }
  }

 private:
  // A user's image may have well-known passwords, as OpenBMC's has, so other users are kept out altogether.
  bool admits(os::Owner owner) const {
    return owner == os::Owner::kUs || (ours_ && owner == os::Owner::kUnknown);
  }

  // QEMU chooses its own port, so that nobody can take it first.
  void take_monitors_line(std::string_view line) {
    const std::size_t at = line.find("TCP[HOST_FORWARD]");
    std::uint16_t port = 0;
    if (at != std::string_view::npos &&
        std::sscanf(std::string(line.substr(at)).c_str(), "%*s %*d 127.0.0.1 %hu", &port) == 1) {
      redfish_.relay_to(port);
    }
  }

  // A pin that is not driven is not asserted.
  void take_trace(std::string_view line) {
    const std::size_t at = line.find("offset: ");
    unsigned offset = 0, value = 0;
    if (at == std::string_view::npos ||
        std::sscanf(std::string(line.substr(at)).c_str(), "offset: %x value %x", &offset, &value) != 2) {
      return;
    }
    if (offset == kGpioData) levels_ = value >> kFirstGpioLine;
    if (offset == kGpioDirection) driven_ = value >> kFirstGpioLine;
    on_outputs_((levels_ ^ kActiveLowPins) & driven_);
  }

  bool ours_;
  std::uint16_t ipmi_port_;
  std::function<void(Pins)> on_outputs_;
  RedfishRelay redfish_;
  std::optional<Pins> inputs_;
  Pins levels_ = 0;
  Pins driven_ = 0;
  os::Fd console_;
  std::optional<os::SerialLine> monitor_, trace_;
  std::optional<EthernetTap> tap_;
  std::optional<os::Child> process_;
};

std::string find_qemu() { return os::find_program("qemu-system-arm", "the package qemu-system-arm"); }

}  // namespace

MachineMaker ast2600_with_our_image() {
  const fs::path image = os::find_beside_us("../lib/cnuas/firmware/bmc/initramfs", "bmc-image").parent_path();
  return [qemu = find_qemu(), image](const Machine::Setup& setup) {
    // The small flash chips, which it does not use, save 100 MB.
    return std::make_unique<Ast2600>(
        setup,
        Words{qemu, "-M", "ast2600-evb,fmc-model=m25p80,spi-model=m25p80", "-m", "256M", "-kernel",
              image / "kernel", "-initrd", image / "initramfs", "-dtb",
              image / fmt::format("aspeed-bmc-cnuas-{}.dtb", setup.kind), "-append",
              fmt::format("console=ttyS4,115200 quiet panic=-1 cryptomgr.notests started={}",
                          std::time(nullptr))},
        true);
  };
}

MachineMaker ast2600_with_flash(const fs::path& image) {
  const std::map<std::uintmax_t, std::string> chips{
      {32 << 20, "w25q256"}, {64 << 20, "w25q512jv"}, {128 << 20, "w25q01jvq"}};
  const auto chip = chips.find(fs::file_size(image));
  if (chip == chips.end()) {
    throw InputError("{} has {} bytes; give a whole flash image of 32, 64 or 128 MiB, such as a .static.mtd",
                     image.native(), fs::file_size(image));
  }
  return [qemu = find_qemu(), image,
          machine = "ast2600-evb,fmc-model=" + chip->second](const Machine::Setup& setup) {
    // The link spares QEMU a name that may have commas. What the BMC writes is lost when it restarts.
    const fs::path link = setup.directory / "flash";
    if (!fs::is_symlink(link)) fs::create_symlink(image, link);
    return std::make_unique<Ast2600>(
        setup, Words{qemu, "-M", machine, "-m", "1G", "-drive", "file=flash,if=mtd,format=raw,snapshot=on"},
        false);
  };
}

}  // namespace cnuas::manage::bmc
