// The event log. It notes by itself the alarms, failures and recoveries that appear on the bus.
#pragma once

#include <deque>
#include <set>

#include "manage/bmc/dbus/object.h"
#include "manage/bmc/services/mirror.h"

namespace cnuas::manage::bmc {

enum class Severity { kInformational, kWarning, kCritical };

std::uint64_t milliseconds_since_1970();

class EventLog {
 public:
  static constexpr std::size_t kMostEntries = 500;  // then the oldest goes

  EventLog(dbus::Bus& bus, Mirror& mirror);
  void add(Severity severity, const std::string& message);

 private:
  void add_entry(const std::string& level, const std::string& message);
  void note(const std::string& path, const std::string& property, const dbus::Value& value);
  void note_flag(const std::string& path, const std::string& property, bool flag);

  dbus::Bus& bus_;
  Mirror& mirror_;
  std::uint32_t last_id_ = 0;
  std::deque<dbus::Object> entries_;
  std::set<std::string> silent_items_;
  dbus::Object object_;
  Subscription changes_;
};

}  // namespace cnuas::manage::bmc
