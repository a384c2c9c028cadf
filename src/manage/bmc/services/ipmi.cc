#include "manage/bmc/services/ipmi.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cmath>
#include <fstream>
#include <random>

#include "base/error.h"
#include "base/output_file.h"
#include "manage/bmc/ipmi_line.h"
#include "os/process.h"

namespace cnuas::manage::bmc {
namespace {

namespace fs = std::filesystem;
using namespace dbus;

constexpr char kPasswordFile[] = "ipmi.password";
constexpr char kLibraryLink[] = "./ipmi-line.so";
constexpr std::size_t kMostSensors = 254;

const std::map<std::string, Unit> kUnits{{"Watts", Unit::kWatts},     {"Volts", Unit::kVolts},
                                         {"Amperes", Unit::kAmperes}, {"DegreesC", Unit::kCelsius},
                                         {"RPMS", Unit::kRpm},        {"Percent", Unit::kPercent}};

std::string octets(const std::vector<std::uint8_t>& bytes) {
  return fmt::format("{}", fmt::join(bytes, " "));
}

std::string scanning(std::uint8_t number, bool on) {
  // Going low is an event for the lower thresholds, and going high for the upper.
  return fmt::format("sensor_set_event_support 0x20 0 {0} enable {1}scanning per-state {2} {2} {2} {2}",
                     number, on ? "" : "no-", "000001010000101");
}

}  // namespace

Ipmi::Ipmi(os::EventLoop& loop, Bus& bus, Mirror& mirror, const Settings& settings,
           std::function<void(const std::string&)> on_death)
    : loop_(loop),
      mirror_(mirror),
      settings_(settings),
      on_death_(std::move(on_death)),
      restart_(loop.scheduler(), [this] { start(); }),
      object_(bus, kIpmi.path, {}, {},
              {{kIpmi.interface, "SetPassword", std::function([this](const std::string& password) {
                  write_file(kPasswordFile, password);
                  start();
                })}}),
      layout_(mirror.layout_observers().add([this](const std::string& path) { update_sensor(path); })),
      values_(mirror.value_observers().add(
          [this](const std::string& path, const std::string& name, const Value&) {
            if (name == "Value") update_sensor(path);
          })) {
  bus.own_name(kIpmi.service);
  start();
}

Ipmi::~Ipmi() { stop(); }

void Ipmi::stop() {
  process_.reset();
  line_.reset();
  if (console_link_.empty()) return;
  std::error_code ignored;
  fs::remove("/var/lock/LCK.." + console_link_, ignored);
  fs::remove(console_link_, ignored);
}

void Ipmi::write_configuration() const {
  std::string password = settings_.at("password");
  std::ifstream(kPasswordFile) >> password;
  std::string guid = settings_.at("uuid");
  std::erase(guid, '-');
  std::ofstream file("ipmi.conf");
  file << fmt::format(
      "name \"bmc\"\nset_working_mc 0x20\nstartlan 1\naddr {} {}\npriv_limit admin\nguid {}\nendlan\n"
      "chassis_control '\"$CNUAS_BMCD\"'\nuser 2 true \"{}\" \"{}\" admin 32\n",
      settings_.at("address"), settings_.at("ipmi_port"), guid, settings_.at("user"), password);
  if (!settings_.contains("console")) return;
  fs::create_symlink(settings_.at("console"), console_link_);
  file << fmt::format("sol \"./{}\" 115200 nortscts\n", console_link_);
}

void Ipmi::start() {
  stop();
  // ipmi_sim locks the console in /var/lock under the device's last name. A pty's is a mere number, and
  // another user could take any name that can be foreseen.
  std::random_device random;
  console_link_ = fmt::format("cnuas-{:08x}{:08x}", random(), random());
  write_configuration();
  // Its sensor, SDR, SEL, FRU and chassis functions.
  std::ofstream("ipmi.commands") << "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 0 0x8f 0 0\n"
                                    "sel_enable 0x20 1000 0x0a\nmc_enable 0x20\n";
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  os::ChildSpec spec{.command = {"ipmi_sim", "-c", "ipmi.conf", "-f", "ipmi.commands", "-s", ".", "-p"},
                     .directory = ".",
                     .log = "ipmi_sim.log",
                     .environment = {"CNUAS_BMCD=" + os::own_executable().native()},
                     .input = ends.second.get(),
                     .output = ends.second.get()};
  if (const auto line = settings_.find("ipmi_line"); line != settings_.end()) {
    // LD_PRELOAD cannot name a path with a space in it.
    fs::remove(kLibraryLink);
    fs::create_symlink(os::find_beside_us(kIpmiLineLibrary, "manage"), kLibraryLink);
    spec.environment.push_back(fmt::format("LD_PRELOAD={}", kLibraryLink));
    spec.environment.push_back(fmt::format("{}={}", kIpmiLineVariable, line->second));
    spec.inherited = {std::stoi(line->second)};
  }
  process_.emplace(loop_, spec, [this](int status) {
    restart_.arm_after(std::chrono::seconds(1));
    on_death_(fmt::format("ipmi_sim ended with status {}{}", status, process_->last_words()));
  });
  line_.emplace(loop_, std::move(ends.first), [this](Bytes output) { hear(output); });
  unanswered_ = 1;  // its first prompt
  command("noecho");
  sensors_.clear();
  for (const auto& [path, publishers] : mirror_.objects()) update_sensor(path);
}

void Ipmi::command(const std::string& line) {
  ++unanswered_;
  if (line_) line_->send(line + "\n");
}

// It prompts after each command. Its complaints begin with two stars.
void Ipmi::hear(Bytes output) {
  for (const std::uint8_t letter : output) {
    if (letter != '\r') heard_ += static_cast<char>(letter);
    if (heard_ == "> " && unanswered_ > 0) --unanswered_;
    if (letter == '\n' && heard_.starts_with("**")) fmt::print(stderr, "ipmi_sim: {}", heard_);
    if (letter == '\n' || heard_ == "> ") heard_.clear();
  }
}

void Ipmi::add_sensor(const std::string& path, const Properties& sensor) {
  const auto unit = kUnits.find(last_part(text_of(sensor, "Unit")));
  const auto number_of = [&](const char* name) { return value_or(sensor, name, kNoValue); };
  const bool has_range = std::isfinite(number_of("MaxValue") - number_of("MinValue"));
  if (unit == kUnits.end() || !has_range || sensors_.size() == kMostSensors) return;
  const Gauge gauge{unit->second,
                    number_of("MinValue"),
                    number_of("MaxValue"),
                    {number_of("WarningLow"), number_of("WarningHigh")},
                    {number_of("CriticalLow"), number_of("CriticalHigh")}};
  const Known known{static_cast<std::uint8_t>(sensors_.size() + 1), IpmiScale(gauge)};
  sensors_.emplace(path, known);

  std::string mask, limits;
  for (const double limit : ipmi_thresholds(gauge)) {
    mask.insert(0, std::isnan(limit) ? "0" : "1");
    limits.insert(0, fmt::format(" {}", known.scale.raw(limit)));
  }
  command(fmt::format("sensor_add 0x20 0 {} {} 1", known.number, ipmi_sensor_type(gauge.unit)));
  command(fmt::format("sensor_set_threshold 0x20 0 {} readable {}{}", known.number, mask, limits));
  command(scanning(known.number, false));
  command("main_sdr_add 0x20 " + octets(full_sensor_record(known.number, last_part(path), gauge)));
}

void Ipmi::update_sensor(const std::string& path) {
  if (path == kChassisPath) {
    const Properties chassis = mirror_.properties(path);
    const auto data = fru_data(text_of(chassis, "Manufacturer"), text_of(chassis, "Model"),
                               text_of(chassis, "PartNumber"), text_of(chassis, "SerialNumber"));
    return command(fmt::format("mc_add_fru_data 0x20 0 {} data {}", data.size(), octets(data)));
  }
  if (!path.starts_with(kSensorsRoot)) return;
  const Properties sensor = mirror_.properties(path);
  if (!sensors_.contains(path)) add_sensor(path, sensor);
  if (!sensors_.contains(path)) return;

  Known& known = sensors_.at(path);
  const double value = value_or(sensor, "Value", kNoValue);
  const std::optional<std::uint8_t> raw =
      std::isnan(value) ? std::nullopt : std::optional(known.scale.raw(value));
  const std::optional<std::uint8_t> before = std::exchange(known.raw, raw);
  if (raw && raw != before) command(fmt::format("sensor_set_value 0x20 0 {} {} 1", known.number, *raw));
  if (raw.has_value() != before.has_value()) command(scanning(known.number, raw.has_value()));
}

void chassis_control(const std::vector<std::string>& words) {
  os::EventLoop loop;
  Bus bus(loop);
  const std::string request = fmt::format("{}", fmt::join(words, " "));
  const std::map<std::string, std::string> sources{{"none", "Default"},
                                                   {"pxe", "Network"},
                                                   {"default", "Disk"},
                                                   {"cdrom", "ExternalMedia"},
                                                   {"bios", "Default"}};
  const std::map<std::string, std::string> transitions{
      {"set power 1", "On"}, {"set reset 1", "ForceWarmReboot"}, {"set shutdown 1", "Off"}};

  if (request == "get power") {
    const std::string state = last_part(text_of(bus.properties(kChassisState), "CurrentPowerState"));
    fmt::print("power:{:d}\n", state == "On" || state == "TransitioningToOff");
  } else if (request == "set power 0") {
    bus.set(kChassisState, "RequestedPowerTransition", kChassisState.interface + ".Transition.Off");
  } else if (transitions.contains(request)) {
    bus.set(kHost, "RequestedHostTransition", kHost.interface + ".Transition." + transitions.at(request));
  } else if (request == "get boot") {
    const Properties boot = bus.properties({kBootSource.service, kBootSource.path, ""});
    std::string device = last_part(text_of(boot, "BootMode")) == "Setup" ? "bios" : "none";
    for (const auto& [name, source] : sources) {
      if (source != "Default" && source == last_part(text_of(boot, "BootSource"))) device = name;
    }
    fmt::print("boot:{}\n", value_or(boot, "Enabled", false) ? device : "none");
  } else if (request.starts_with("set boot ")) {
    // ipmi_sim does not pass on whether the choice is to persist, and IPMI's default is that it does not.
    const std::string& device = words.back();
    bus.set(kBootSource, "BootSource", kBootSource.interface + ".Sources." + sources.at(device));
    bus.set(kBootMode, "BootMode",
            kBootMode.interface + (device == "bios" ? ".Modes.Setup" : ".Modes.Regular"));
    for (const Address& flag : {kBootEnabled, kBootOnce}) bus.set(flag, "Enabled", device != "none");
  } else if (request.starts_with("set identify ")) {
    // The seconds, and then whether to stay lit.
    if (request.ends_with(" 1")) return bus.set(dbus::kIdentifyLed, "Asserted", true);
    bus.call({dbus::kIdentifyLed.service, dbus::kIdentifyLed.path, "cnuas.Identify"}, "LightFor",
             static_cast<std::uint32_t>(std::stoul(words.back())));
  } else {
    throw InputError("cannot {}", request);
  }
}

}  // namespace cnuas::manage::bmc
