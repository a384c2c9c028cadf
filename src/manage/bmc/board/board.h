// The board that a BMC sits on: it keeps the BMC running, and wires it to what it manages.
#pragma once

#include "manage/bmc/board/console.h"
#include "manage/bmc/board/machine.h"
#include "manage/bmc/board/power_header.h"
#include "manage/shelf/master_ends.h"

namespace cnuas::manage::bmc {

struct Telemetry {
  struct Port {
    std::string peer;  // in words; empty if there is no cable, and then no module
    bool enabled = false;
    bool link_up = false;
    bool operator==(const Port&) const = default;
  };

  double watts = 0;
  double busy = 0;  // from 0 to 1
  std::vector<Port> ports;
};

struct BoardSpec {
  std::string name;
  std::string kind;  // "sled", "tor" or "rack"
  std::filesystem::path directory;
  PowerDomain* power = nullptr;
  double peak_watts = 0;
  Settings facts;                        // for its inventory
  std::function<Telemetry()> telemetry;  // none for a rack
  Console* console = nullptr;
  modbus::Segment* segment = nullptr;
  MachineMaker make_machine;
  std::function<void(const std::string&)> on_death;
};

class Board {
 public:
  enum class State { kStarting, kRunning, kFailed };

  // It makes up the BMC's credentials and takes its ports, which both outlast restarts.
  Board(os::EventLoop& loop, BoardSpec spec);
  ~Board();

  const BoardSpec& spec() const { return spec_; }
  const Settings& settings() const { return settings_; }
  State state() const { return state_; }
  bool has_run() const { return has_run_; }

  // Starts the BMC at the first call. Later ones tell it what has changed.
  void tick();
  void stop();

  Pins leds() const { return header_.outputs() & (kPowerLed | kIdentifyLed | kFaultLed); }
  void press(Pin button);

 private:
  void start();
  void note_exit(int status, const std::string& last_words);
  void take_line(std::string_view line);
  void take_outputs(Pins outputs);
  void greet();
  void tell_inputs();
  void tell_telemetry();
  void tell(const std::string& subject, const std::string& words);

  os::EventLoop& loop_;
  BoardSpec spec_;
  os::LoopbackPort redfish_port_ = os::reserve_loopback();
  IpmiPort ipmi_port_;
  Settings settings_;
  PowerHeader header_;
  State state_ = State::kStarting;
  bool has_run_ = false;
  bool greeted_ = false;
  int failed_starts_ = 0;
  Pins buttons_ = 0;
  std::map<std::string, std::string> told_;
  std::vector<Telemetry::Port> ports_told_;
  Instant telemetry_due_;
  std::unique_ptr<Machine> machine_;
  std::optional<os::SerialLine> sideband_, console_;
  std::optional<shelf::MasterEnd> rs485_;
  Subscription console_output_;
  Timer restart_, releasing_;
};

}  // namespace cnuas::manage::bmc
