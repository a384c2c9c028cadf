// cnuas-bmcd: a BMC's first process. It learns its settings from the board, starts the bus and the other
// services, and itself serves the mapper, inventory, power state, LEDs and event log.
// It keeps its files in the working directory, and exits with status 0 to be restarted.
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "manage/bmc/services/inventory.h"
#include "manage/bmc/services/ipmi.h"
#include "manage/bmc/services/mapper.h"
#include "manage/bmc/services/panel.h"
#include "manage/bmc/services/power_control.h"
#include "os/process.h"
#include "os/program.h"

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;
using namespace dbus;

// Every service has the same working directory, whose own path may be too long for a socket's.
constexpr char kBusAddress[] = "unix:path=/proc/self/cwd/bus";

class BusDaemon {
 public:
  explicit BusDaemon(os::EventLoop& loop) {
    std::ofstream("dbus.conf") << fmt::format(
        R"(<busconfig><listen>{}</listen><auth>EXTERNAL</auth><policy context="default">)"
        R"(<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>)",
        kBusAddress);
    std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
    const os::ChildSpec spec{
        .command = {"dbus-daemon", "--config-file=dbus.conf", "--nofork", "--nosyslog", "--print-address"},
        .directory = ".",
        .log = "dbus.log",
        .output = ends.second.get()};
    process_.emplace(loop, spec, nullptr);
    ends.second = os::Fd();
    for (char letter = 0; letter != '\n';) {
      if (read(ends.first.get(), &letter, 1) != 1)
        throw Failure("dbus-daemon failed{}", process_->last_words());
    }
    setenv("DBUS_SYSTEM_BUS_ADDRESS", kBusAddress, 1);
  }

 private:
  std::optional<os::Child> process_;
};

// One of our programs, started again whenever it ends.
class Service {
 public:
  Service(os::EventLoop& loop, const std::string& program, const std::string& argument,
          const std::function<void(const std::string&)>& on_death)
      : starting_(loop.scheduler(), [=, this, &loop] {
          const os::ChildSpec spec{.command = {os::find_beside_us(program, "manage"), argument},
                                   .directory = ".",
                                   .log = program + ".log"};
          process_.emplace(loop, spec, [=, this](int status) {
            starting_.arm_after(1s);
            on_death(fmt::format("{} ended with status {}{}", program, status, process_->last_words()));
          });
        }) {
    starting_.arm_at_once();
  }

 private:
  std::optional<os::Child> process_;
  Timer starting_;
};

struct Connection : Bus {
  explicit Connection(os::EventLoop& loop) : Bus(loop) { manage_objects_under("/"); }
};

class Bmc {
 public:
  Bmc(os::EventLoop& loop, const Settings& settings, PinBank& pins, std::function<void()> on_ready)
      : on_ready_(std::move(on_ready)),
        daemon_(loop),
        mapper_bus_(loop),
        mirror_(mapper_bus_),
        mapper_(loop.scheduler(), mapper_bus_, mirror_),
        inventory_bus_(loop),
        inventory_(inventory_bus_, settings),
        log_bus_(loop),
        log_(log_bus_, mirror_),
        state_bus_(loop),
        power_(loop.scheduler(), state_bus_, pins, log_),
        panel_(loop.scheduler(), state_bus_, mirror_, pins),
        // The wait lets the reply to whoever asked go out first.
        rebooting_(loop.scheduler(), [&loop] { loop.stop(); }),
        state_(state_bus_, kBmcState.path,
               {{kBmcState.interface,
                 {{"RequestedBMCTransition", kBmcState.interface + ".Transition.None"},
                  {"LastRebootTime", milliseconds_since_1970()}}}},
               {writable_choice(kBmcState.interface, "RequestedBMCTransition",
                                kBmcState.interface + ".Transition.", {"Reboot", "HardReboot"},
                                [this](const std::string&) { rebooting_.arm_after(500ms); })}),
        ipmi_(loop, state_bus_, mirror_, settings, [this](const std::string& words) { note_death(words); }),
        awaiting_(loop.scheduler(), [this] { await_services(); }) {
    inventory_bus_.own_name(CNUAS_OPENBMC "EntityManager");
    state_bus_.own_name(kBmcState.service);
    const auto on_death = [this](const std::string& words) { note_death(words); };
    redfish_.emplace(loop, "cnuas-redfishd", "settings", on_death);
    if (settings.contains("rs485")) rackmon_.emplace(loop, "cnuas-rackmond", settings.at("rs485"), on_death);
    log_.add(Severity::kInformational, "The BMC has started");
    await_services();
  }

  Inventory& inventory() { return inventory_; }

 private:
  void await_services() {
    const bool ready = mirror_.has_owner(kRedfishService) &&
                       (!rackmon_ || mirror_.has_owner(kRackmonService)) && ipmi_.ready();
    ready ? on_ready_() : awaiting_.arm_after(50ms);
  }

  void note_death(const std::string& words) {
    if (awaiting_.armed()) throw Failure("{}", words);
    fmt::print(stderr, "{}\n", words);
    log_.add(Severity::kCritical, words.substr(0, words.find('\n')));
  }

  std::function<void()> on_ready_;
  BusDaemon daemon_;
  // Each connection is a service of its own to the mapper.
  Connection mapper_bus_;
  Mirror mirror_;
  Mapper mapper_;
  Connection inventory_bus_;
  Inventory inventory_;
  Connection log_bus_;
  EventLog log_;
  Connection state_bus_;
  PowerControl power_;
  Panel panel_;
  Timer rebooting_;
  Object state_;
  Ipmi ipmi_;
  std::optional<Service> redfish_, rackmon_;
  Timer awaiting_;
};

class Sideband {
 public:
  Sideband(os::EventLoop& loop, os::Fd device)
      : loop_(loop),
        line_(loop, std::move(device), os::split_lines([this](std::string_view line) { take(line); }),
              [&loop] { loop.stop(); }) {
    line_.send("\nhello\n");
  }

 private:
  void take(std::string_view line) {
    const auto [word, rest] = split_word(line);
    if (word == "set") settings_.emplace(split_word(rest));
    if (word == "pins") inputs_ = static_cast<Pins>(std::stoul(std::string(rest)));
    if (word == "start" && !bmc_) start();
    if (!bmc_ || !pins_) return;
    if (word == "pins") pins_->take_inputs(inputs_);
    if (word == "reading") bmc_->inventory().take_reading(rest);
    if (word == "port") bmc_->inventory().take_port(rest);
  }

  void start() {
    std::ofstream file("settings");
    for (const auto& [name, value] : settings_) file << name << ' ' << value << '\n';
    file.close();
    const bool has_gpio = settings_.contains("gpio");
    pins_.emplace(loop_, has_gpio ? settings_["gpio"] : "",
                  [this](Pins outputs) { line_.send(fmt::format("pins {}\n", outputs)); });
    if (!has_gpio) pins_->take_inputs(inputs_);
    bmc_.emplace(loop_, settings_, *pins_, [this] { line_.send("ready\n"); });
  }

  os::EventLoop& loop_;
  os::SerialLine line_;
  Settings settings_;
  Pins inputs_ = 0;
  std::optional<PinBank> pins_;
  std::optional<Bmc> bmc_;
};

void serve(const std::string& device) {
  umask(077);
  std::signal(SIGPIPE, SIG_IGN);
  os::EventLoop loop;
  const os::Fd stop_signals = os::catch_stop_signals();
  const os::Watch signals(loop, stop_signals.get(), EPOLLIN, [&](std::uint32_t) { loop.stop(); });
  Sideband sideband(loop, device == "-" ? os::Fd(dup(STDIN_FILENO)) : os::open_terminal(device));
  loop.run();
}

}  // namespace
}  // namespace cnuas::manage::bmc

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  return cnuas::os::run_main("cnuas-bmcd", [&] {
    if (words.size() == 1 && !words[0].starts_with("--")) {
      cnuas::manage::bmc::serve(words[0]);
    } else if (words.size() > 1) {
      cnuas::manage::bmc::chassis_control(words);
    } else {
      fmt::print(stderr, "usage: cnuas-bmcd SIDEBAND-DEVICE|-\n`cnuas up --manage` runs it for you.\n");
      return 2;
    }
    return 0;
  });
}
