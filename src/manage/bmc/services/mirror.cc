#include "manage/bmc/services/mirror.h"

#include <algorithm>

namespace cnuas::manage::bmc {

using namespace dbus;

Mirror::Mirror(Bus& bus) {
  const auto listen = [&](const std::string& interface, const char* member, void (Mirror::*take)(Message&)) {
    bus.listen("type='signal',interface='" + interface + "',member='" + member + "'",
               [this, take](Message& signal) { (this->*take)(signal); });
  };
  listen(kObjectManager, "InterfacesAdded", &Mirror::add);
  listen(kObjectManager, "InterfacesRemoved", &Mirror::remove);
  listen(kProperties, "PropertiesChanged", &Mirror::change);
  listen("org.freedesktop.DBus", "NameOwnerChanged", &Mirror::follow_owner);
}

Properties Mirror::properties(const std::string& path) const {
  const auto found = objects_.find(path);
  return found == objects_.end() ? Properties() : flatten(found->second.begin()->second);
}

std::string Mirror::well_known_name(const std::string& unique_name) const {
  const auto found =
      std::ranges::find_if(names_, [&](const auto& name) { return name.second == unique_name; });
  return found == names_.end() ? "" : found->first;
}

bool Mirror::has_owner(const std::string& well_known_name) const {
  return std::ranges::any_of(names_, [&](const auto& name) { return name.first == well_known_name; });
}

void Mirror::add(Message& signal) {
  const std::string path = signal.take<Path>().text;
  for (auto& [interface, properties] : signal.take<Interfaces>()) {
    objects_[path][signal.sender()][interface] = std::move(properties);
  }
  layout_observers_.notify(path);
}

void Mirror::remove(Message& signal) {
  const std::string path = signal.take<Path>().text;
  const auto removed = signal.take<Strings>();
  Interfaces& interfaces = objects_[path][signal.sender()];
  for (const std::string& interface : removed) interfaces.erase(interface);
  interfaces.empty() ? withdraw(path, signal.sender()) : layout_observers_.notify(path);
}

void Mirror::withdraw(const std::string& path, const std::string& publisher) {
  objects_[path].erase(publisher);
  if (objects_[path].empty()) objects_.erase(path);
  layout_observers_.notify(path);
}

void Mirror::change(Message& signal) {
  const std::string path = signal.path();
  const auto interface = signal.take<std::string>();
  if (!objects_.contains(path) || !objects_[path].contains(signal.sender())) return;
  for (const auto& [name, value] : signal.take<Properties>()) {
    objects_[path][signal.sender()][interface][name] = value;
    value_observers_.notify(path, name, value);
  }
  if (interface == kAssociationDefinitions) layout_observers_.notify(path);
}

void Mirror::follow_owner(Message& signal) {
  const auto name = signal.take<std::string>();
  signal.take<std::string>();
  const auto owner = signal.take<std::string>();
  if (!name.starts_with(':')) {
    std::erase_if(names_, [&](const auto& held) { return held.first == name; });
    if (!owner.empty()) names_.emplace_back(name, owner);
    return layout_observers_.notify("");
  }
  Strings orphans;
  for (const auto& [path, publishers] : objects_) {
    if (owner.empty() && publishers.contains(name)) orphans.push_back(path);
  }
  for (const std::string& path : orphans) withdraw(path, name);
}

}  // namespace cnuas::manage::bmc
