// OpenBMC's object mapper: it says which service has which object, and serves the two ends of associations.
#pragma once

#include "manage/bmc/dbus/object.h"
#include "manage/bmc/services/mirror.h"

namespace cnuas::manage::bmc {

class Mapper {
 public:
  Mapper(Scheduler& scheduler, dbus::Bus& bus, Mirror& mirror);

 private:
  using Services = std::map<std::string, dbus::Strings>;
  using Tree = std::map<std::string, Services>;

  std::vector<dbus::Method> methods();
  Services services_of(const Mirror::Publishers& publishers, const dbus::Strings& wanted) const;
  Services object(const std::string& path, const dbus::Strings& wanted) const;
  Tree subtree(std::string root, std::int32_t depth, const dbus::Strings& wanted) const;
  Tree associated(const std::string& association, Tree tree) const;
  Tree associated_by_id(const std::string& id, const std::string& root, const dbus::Strings& parents,
                        const std::string& association, const dbus::Strings& wanted) const;
  void associate();

  dbus::Bus& bus_;
  Mirror& mirror_;
  std::map<std::string, dbus::Object> associations_;
  Timer associating_;
  Subscription changes_;
  dbus::Object object_;
};

}  // namespace cnuas::manage::bmc
