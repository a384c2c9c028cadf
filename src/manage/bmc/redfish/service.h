// The Redfish protocol, apart from its resources: routes, credentials, roles, bodies and errors.
#pragma once

#include <nlohmann/json.hpp>

#include "http/server.h"
#include "manage/bmc/dbus/bus.h"
#include "manage/bmc/redfish/accounts.h"
#include "manage/bmc/redfish/refusal.h"
#include "manage/bmc/sideband.h"

namespace cnuas::manage::redfish {

using nlohmann::json;
using Names = std::vector<std::string>;

inline const std::string kRoot = "/redfish/v1";
// A BMC has one of each, with the ids that bmcweb gives them.
inline const std::string kSystem = kRoot + "/Systems/system";
inline const std::string kChassis = kRoot + "/Chassis/chassis";
inline const std::string kManager = kRoot + "/Managers/bmc";

struct Call {
  std::string path;
  std::string id;  // what the route's * matched
  const Account* account = nullptr;
  json body;
  http::Response response;  // a handler may set its status, type and headers
};

// The members of an object in a request. Each method throws Refusal for one that is missing or of a wrong
// kind.
class Fields {
 public:
  // A member that is not `writable` is refused as read-only if `current` has it, and otherwise as unknown.
  Fields(const json& given, const Names& writable, const json& current);

  bool has(const std::string& name) const { return given_.contains(name); }
  std::string text(const std::string& name) const;
  bool boolean(const std::string& name) const;
  std::int64_t integer(const std::string& name) const;
  std::string choice(const std::string& name, const Names& allowed) const;
  const json& object(const std::string& name) const;

 private:
  const json& member(const std::string& name, bool (json::*is_right)() const noexcept) const;

  const json& given_;
};

class Service {
 public:
  // Gives the response's body, or null for none.
  using Handler = std::function<json(Call&)>;

  Service(Scheduler& scheduler, dbus::Bus& its_bus, const bmc::Settings& its_settings);
  http::Response serve(const http::Request& request);

  // One part of a path may be *.
  void route(const std::string& method, const std::string& path, Role role, Handler handler);
  // A resource of the type "Schema.v1_2_0", whose handler gives all but its identity.
  void resource(const std::string& path, const std::string& type, Handler handler,
                Role role = Role::kReadOnly);
  // Its members are under its own path, with those ids.
  void collection(const std::string& path, const std::string& member_schema, std::function<Names(Call&)> ids);
  // The action OWNER/Actions/SCHEMA.Reset, and its ActionInfo. Gives what belongs in the owner's Actions.
  json reset_action(const std::string& owner, const std::string& schema, Role role, const Names& types,
                    std::function<void(const std::string&)> reset);

  json get(const std::string& path, const Account* account);
  // The types of all resources, for $metadata.
  const Names& types() const { return types_; }

  dbus::Bus& bus;
  const bmc::Settings& settings;
  Accounts accounts;

 private:
  struct Route {
    std::string method, path;
    Role role;
    Handler handler;
  };

  const Account* authenticate(const http::Request& request);
  void dispatch(const http::Request& request, Call& call);
  const Route& choose_route(const std::string& method, Call& call) const;
  void expand(json& value, const Account* account, bool top);

  std::vector<Route> routes_;
  Names types_;
};

json link(const std::string& path);
json links(const Names& paths);
std::string date_time(std::uint64_t milliseconds_since_1970);

// Each file of resources adds its own.
void add_access_resources(Service& service);
void add_system_resources(Service& service);
void add_chassis_resources(Service& service);
void add_power_resources(Service& service);

}  // namespace cnuas::manage::redfish
