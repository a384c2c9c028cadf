// IPMI over LAN and Serial over LAN, from OpenIPMI's ipmi_sim. This configures it, and feeds it the bus's
// sensors as commands on its standard input. For power it calls back, through chassis_control().
#pragma once

#include "manage/bmc/dbus/object.h"
#include "manage/bmc/services/ipmi_records.h"
#include "manage/bmc/services/mirror.h"
#include "manage/bmc/sideband.h"
#include "os/child.h"
#include "os/serial_line.h"

namespace cnuas::manage::bmc {

class Ipmi {
 public:
  Ipmi(os::EventLoop& loop, dbus::Bus& bus, Mirror& mirror, const Settings& settings,
       std::function<void(const std::string&)> on_death);
  ~Ipmi();

  // Whether it has taken in all that it has been told.
  bool ready() const { return process_ && unanswered_ == 0; }

 private:
  struct Known {
    std::uint8_t number;
    IpmiScale scale;
    std::optional<std::uint8_t> raw;  // none while it has no reading
  };

  void start();
  void stop();
  void write_configuration() const;
  void command(const std::string& line);
  void hear(Bytes output);
  void add_sensor(const std::string& path, const dbus::Properties& sensor);
  void update_sensor(const std::string& path);

  os::EventLoop& loop_;
  Mirror& mirror_;
  const Settings& settings_;
  std::function<void(const std::string&)> on_death_;
  std::map<std::string, Known> sensors_;
  std::size_t unanswered_ = 0;
  std::string heard_;
  std::string console_link_;
  std::optional<os::SerialLine> line_;
  std::optional<os::Child> process_;
  Timer restart_;
  dbus::Object object_;
  Subscription layout_, values_;
};

// What ipmi_sim runs, with words such as "get power" or "set boot pxe". Throws if it cannot be done.
void chassis_control(const std::vector<std::string>& words);

}  // namespace cnuas::manage::bmc
