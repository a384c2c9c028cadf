#include "manage/bmc/board/board.h"

#include <fmt/core.h>
#include <sys/random.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "manage/bmc/cmis.h"

namespace cnuas::manage::bmc {
namespace {

using namespace std::chrono_literals;

constexpr int kMostFailedStarts = 3;
constexpr Duration kPress = 200ms;
constexpr double kRoomCelsius = 25;

// The alphabet's length is a power of two, so each letter is as likely as any other.
std::string random_text(std::size_t length, std::string_view alphabet) {
  std::string text(length, '\0');
  os::checked(getrandom(text.data(), length, 0), "get random bytes");
  for (char& letter : text) letter = alphabet[static_cast<unsigned char>(letter) % alphabet.size()];
  return text;
}

Settings make_identity() {
  constexpr std::string_view kLetters = "abcdefghijkmnpqrstuvwxyz23456789";
  const auto hex = [](std::size_t length) { return random_text(length, "0123456789abcdef"); };
  // IPMI gives a hash of the password to whoever knows the name, so that is random too.
  return {{"user", "admin" + random_text(10, kLetters)},
          {"password", random_text(16, kLetters)},
          {"uuid", fmt::format("{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12))}};
}

}  // namespace

Board::Board(os::EventLoop& loop, BoardSpec spec)
    : loop_(loop),
      spec_(std::move(spec)),
      ipmi_port_(loop,
                 [this](const sockaddr_in& client, Bytes datagram) {
                   if (machine_) machine_->send_ipmi(client, datagram);
                 }),
      settings_(make_identity()),
      header_(loop.scheduler(), *spec_.power),
      restart_(loop.scheduler(), [this] { start(); }),
      releasing_(loop.scheduler(), [this] {
        buttons_ = 0;
        tell_inputs();
      }) {
  std::filesystem::create_directories(spec_.directory);
  settings_.insert(spec_.facts.begin(), spec_.facts.end());
  settings_.insert({{"name", spec_.name},
                    {"kind", spec_.kind},
                    {"peak_watts", fmt::format("{:.0f}", spec_.peak_watts)},
                    {"redfish_port", std::to_string(redfish_port_.number)},
                    {"ipmi_port", std::to_string(ipmi_port_.number())}});
  if (spec_.console == nullptr) return;
  console_output_ = spec_.console->output().add([this](Bytes text) {
    if (console_) console_->send(text);
  });
}

Board::~Board() = default;

void Board::start() {
  sideband_.reset();
  console_.reset();
  rs485_.reset();
  machine_.reset();
  greeted_ = false;
  try {
    machine_ = spec_.make_machine(
        {loop_, spec_.directory, spec_.kind, redfish_port_, ipmi_port_.number(),
         [this](const sockaddr_in& client, Bytes datagram) { ipmi_port_.reply(client, datagram); },
         [this](Pins outputs) { take_outputs(outputs); },
         [this](int status, const std::string& words) { note_exit(status, words); }});
  } catch (const std::exception& error) {
    return note_exit(1, fmt::format(": {}", error.what()));
  }
  if (spec_.segment != nullptr) rs485_.emplace(loop_, *spec_.segment, std::move(machine_->rs485));
  if (machine_->sideband) {
    sideband_.emplace(loop_, std::move(machine_->sideband),
                      os::split_lines([this](std::string_view line) { take_line(line); }));
  } else {
    // Nothing tells when a user's image has booted.
    state_ = State::kRunning;
    has_run_ = true;
  }
}

void Board::stop() {
  restart_.cancel();
  if (machine_) machine_->stop();
}

void Board::note_exit(int status, const std::string& last_words) {
  if (status != 0 || state_ != State::kRunning) {
    spec_.on_death(fmt::format("the BMC {} ended with status {}{}", spec_.name, status, last_words));
    ++failed_starts_;
  }
  take_outputs(0);
  state_ = failed_starts_ > kMostFailedStarts ? State::kFailed : State::kStarting;
  if (state_ != State::kFailed) restart_.arm_after(500ms);
}

void Board::take_line(std::string_view line) {
  const auto [word, rest] = split_word(line);
  if (word == "hello") greet();
  if (word == "ready") {
    state_ = State::kRunning;
    has_run_ = true;
    failed_starts_ = 0;
  }
  if (Pins outputs = 0;
      word == "pins" && std::from_chars(rest.begin(), rest.end(), outputs).ec == std::errc()) {
    take_outputs(outputs);
  }
}

void Board::take_outputs(Pins outputs) {
  header_.follow(outputs & kOutputPins);
  tell_inputs();
}

void Board::greet() {
  state_ = State::kStarting;
  greeted_ = true;
  told_.clear();
  ports_told_.clear();
  Settings all = machine_->settings;
  if (spec_.console == nullptr) all.erase("console");
  if (spec_.segment == nullptr) all.erase("rs485");
  all.insert(settings_.begin(), settings_.end());
  for (const auto& [name, value] : all) tell("set " + name, value);
  tell_inputs();
  sideband_->send("start\n");
  tell_telemetry();
}

void Board::tell(const std::string& subject, const std::string& words) {
  if (greeted_ && std::exchange(told_[subject], words) != words)
    sideband_->send(fmt::format("{} {}\n", subject, words));
}

void Board::tick() {
  if (!machine_ && failed_starts_ == 0) start();
  if (!machine_) return;
  tell_inputs();
  if (loop_.scheduler().now() >= telemetry_due_) tell_telemetry();
  if (spec_.console == nullptr || (console_ && !console_->closed())) return;
  if (os::Fd line = machine_->take_console()) {
    console_.emplace(loop_, std::move(line), [this](Bytes keys) { spec_.console->type(keys); });
  }
}

void Board::press(Pin button) {
  // A second press within the first is still a second press.
  buttons_ &= ~Pins{button};
  tell_inputs();
  buttons_ |= button;
  tell_inputs();
  releasing_.arm_after(kPress);
}

void Board::tell_inputs() {
  if (!machine_) return;
  const Pins inputs = with(with(buttons_, kPowerGood, spec_.power->power_good()), kPostComplete,
                           spec_.power->post_complete());
  machine_->set_inputs(inputs);
  if (!machine_->settings.contains("gpio")) tell("pins", std::to_string(inputs));
}

// The temperatures and the fan simply follow the power.
void Board::tell_telemetry() {
  telemetry_due_ = loop_.scheduler().now() + 1s;
  if (!spec_.telemetry || !greeted_) return;
  const Telemetry now = spec_.telemetry();
  const double effort = std::min(1.0, now.watts / spec_.peak_watts);
  const auto reading = [this](const std::string& name, double value) {
    tell("reading " + name, fmt::format("{:.0f}", value));
  };
  reading("total_power", now.watts);
  reading("inlet_temperature", kRoomCelsius);
  reading("outlet_temperature", kRoomCelsius + 30 * effort);
  reading("fan0", spec_.power->power_good() ? 100 * std::round(40 + 140 * effort) : 0);
  reading("cpu0_utilization", 100 * now.busy);

  for (std::size_t number = 0; number < now.ports.size(); ++number) {
    const Telemetry::Port& port = now.ports[number];
    if (number < ports_told_.size() && ports_told_[number] == port) continue;
    std::string peer = port.peer;
    std::ranges::replace(peer, ' ', '/');
    const std::string serial = fmt::format("{:.8}{:03}", settings_["uuid"], number);
    tell(fmt::format("port {}", number),
         peer.empty() ? "-" : peer + " " + to_hex(emulate_module(serial, port.enabled, port.link_up)));
  }
  ports_told_ = now.ports;
}

}  // namespace cnuas::manage::bmc
