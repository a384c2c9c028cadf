// A copy of every object on the bus, kept up to date from signals. It must be there before they are.
#pragma once

#include "base/observers.h"
#include "manage/bmc/dbus/bus.h"

namespace cnuas::manage::bmc {

class Mirror {
 public:
  using Publishers = std::map<std::string, dbus::Interfaces>;  // by unique name

  explicit Mirror(dbus::Bus& bus);

  const std::map<std::string, Publishers>& objects() const { return objects_; }
  // Of all its interfaces together; none if there is no such object.
  dbus::Properties properties(const std::string& path) const;
  // The first that the connection took, or "".
  std::string well_known_name(const std::string& unique_name) const;
  bool has_owner(const std::string& well_known_name) const;

  // Told the path of an object that has come or gone, or whose associations have changed; or "" for a name.
  Observers<const std::string&>& layout_observers() { return layout_observers_; }
  // Told the path, the property and its new value.
  Observers<const std::string&, const std::string&, const dbus::Value&>& value_observers() {
    return value_observers_;
  }

 private:
  void add(dbus::Message& signal);
  void remove(dbus::Message& signal);
  void change(dbus::Message& signal);
  void follow_owner(dbus::Message& signal);
  void withdraw(const std::string& path, const std::string& publisher);

  std::map<std::string, Publishers> objects_;
  std::vector<std::pair<std::string, std::string>> names_;  // well-known and unique, oldest first
  Observers<const std::string&> layout_observers_;
  Observers<const std::string&, const std::string&, const dbus::Value&> value_observers_;
};

}  // namespace cnuas::manage::bmc
