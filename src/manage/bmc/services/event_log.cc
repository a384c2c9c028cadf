#include "manage/bmc/services/event_log.h"

#include <fmt/format.h>

namespace cnuas::manage::bmc {

using namespace dbus;

std::uint64_t milliseconds_since_1970() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

EventLog::EventLog(Bus& bus, Mirror& mirror)
    : bus_(bus),
      mirror_(mirror),
      object_(bus, kLog.path, {}, {},
              {{kLog.interface, "DeleteAll", std::function([this] { entries_.clear(); })},
               {kLog.service + ".Create", "Create",
                std::function(
                    [this](const std::string& message, const std::string& level,
                           const std::map<std::string, std::string>&) { add_entry(level, message); })}}),
      changes_(mirror.value_observers().add([this](const std::string& path, const std::string& property,
                                                   const Value& value) { note(path, property, value); })) {
  bus.manage_objects_under(kLog.path);
  bus.own_name(kLog.service);
}

void EventLog::add(Severity severity, const std::string& message) {
  constexpr std::array kLevels{"Informational", "Warning", "Critical"};
  add_entry(kLogEntry + ".Level." + kLevels[static_cast<std::size_t>(severity)], message);
}

void EventLog::add_entry(const std::string& level, const std::string& message) {
  if (entries_.size() == kMostEntries) entries_.pop_front();
  ++last_id_;
  entries_.emplace_back(bus_, fmt::format("{}/entry/{}", kLog.path, last_id_),
                        Interfaces{{kLogEntry,
                                    {{"Id", last_id_},
                                     {"Timestamp", milliseconds_since_1970()},
                                     {"Severity", level},
                                     {"Message", message},
                                     {"Resolved", false}}}});
}

void EventLog::note(const std::string& path, const std::string& property, const Value& value) {
  if (const bool* flag = std::get_if<bool>(&value)) return note_flag(path, property, *flag);
  const auto* alarms = std::get_if<Strings>(&value);
  if (alarms == nullptr || property != "Alarms" || silent_items_.contains(path)) return;
  if (alarms->empty()) return add(Severity::kInformational, last_part(path) + " has no alarms");
  add(Severity::kCritical, fmt::format("{} reports {}", last_part(path), fmt::join(*alarms, ", ")));
}

void EventLog::note_flag(const std::string& path, const std::string& property, bool flag) {
  const std::string name = last_part(path);
  if (property == "Available" && path.starts_with(kInventoryRoot)) {
    if (!flag && silent_items_.insert(path).second) add(Severity::kCritical, name + " does not answer");
    if (flag && silent_items_.erase(path) > 0) add(Severity::kInformational, name + " answers again");
  } else if (property == "LinkUp") {
    add(flag ? Severity::kInformational : Severity::kWarning, name + (flag ? " is up" : " is down"));
  } else if (property.starts_with("WarningAlarm") || property.starts_with("CriticalAlarm")) {
    const Properties sensor = mirror_.properties(path);
    if (!value_or(sensor, "Available", true)) return;
    const bool critical = property.starts_with("Critical");
    add(!flag      ? Severity::kInformational
        : critical ? Severity::kCritical
                   : Severity::kWarning,
        fmt::format("{} is {}, {} its {} {} threshold", name, value_or(sensor, "Value", 0.0),
                    flag ? "past" : "back within", property.ends_with("Low") ? "lower" : "upper",
                    critical ? "critical" : "warning"));
  }
}

}  // namespace cnuas::manage::bmc
