// The service root, sessions, accounts and roles.
#include <fmt/core.h>

#include <set>

#include "manage/bmc/redfish/service.h"

namespace cnuas::manage::redfish {
namespace {

const std::string kSessions = kRoot + "/SessionService/Sessions";
const std::string kAccounts = kRoot + "/AccountService/Accounts";
const std::string kRoles = kRoot + "/AccountService/Roles";

Names top_resources(const Service& service) {
  Names names{"Systems", "Chassis", "Managers", "SessionService", "AccountService"};
  if (service.settings.at("kind") == "rack") names.emplace_back("PowerEquipment");
  if (service.settings.at("kind") == "tor") names.emplace_back("Fabrics");
  return names;
}

std::string metadata(const Service& service) {
  std::string text = R"(<?xml version="1.0" encoding="UTF-8"?>)"
                     R"(<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">)";
  for (const std::string& type : std::set(service.types().begin(), service.types().end())) {
    const std::string schema = type.substr(0, type.find('.'));
    text += fmt::format(R"(<edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/{0}_v1.xml">)"
                        R"(<edmx:Include Namespace="{0}"/>{1}</edmx:Reference>)",
                        schema, type == schema ? "" : fmt::format(R"(<edmx:Include Namespace="{}"/>)", type));
  }
  return text +
         R"(<edmx:DataServices><Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Service">)"
         R"(<EntityContainer Name="Service" Extends="ServiceRoot.v1_11_0.ServiceContainer"/>)"
         "</Schema></edmx:DataServices></edmx:Edmx>";
}

void add_root(Service& service) {
  service.route("GET", "/redfish", Role::kAnybody, [](Call&) { return json{{"v1", kRoot + "/"}}; });
  const auto root = [&service](Call&) {
    const json expansion{
        {"NoLinks", true}, {"Levels", true}, {"MaxLevels", 1}, {"Links", false}, {"ExpandAll", false}};
    json body{{"Id", "RootService"},
              {"RedfishVersion", "1.15.0"},
              {"UUID", service.settings.at("uuid")},
              {"Vendor", "Cnuas"},
              {"ProtocolFeaturesSupported", {{"ExpandQuery", expansion}}},
              {"Links", {{"Sessions", link(kSessions)}}}};
    for (const std::string& name : top_resources(service))
      body[name] = link(fmt::format("{}/{}", kRoot, name));
    return body;
  };
  service.resource(kRoot, "ServiceRoot.v1_11_0", root, Role::kAnybody);
  service.route("GET", kRoot + "/odata", Role::kReadOnly, [&service](Call&) {
    json entries = json::array({{{"name", "Service"}, {"kind", "Singleton"}, {"url", kRoot + "/"}}});
    for (const std::string& name : top_resources(service)) {
      entries.push_back({{"name", name}, {"kind", "Singleton"}, {"url", fmt::format("{}/{}", kRoot, name)}});
    }
    return json{{"@odata.context", kRoot + "/$metadata"}, {"value", entries}};
  });
  service.route("GET", kRoot + "/$metadata", Role::kReadOnly, [&service](Call& call) {
    call.response = {.content_type = "application/xml", .body = metadata(service)};
    return json();
  });
}

bool may_see(const Call& call, const std::string& owner) {
  return call.account->role == Role::kAdministrator || call.account->name == owner;
}

const Session& chosen_session(Service& service, const Call& call) {
  const auto& sessions = service.accounts.sessions();
  if (!sessions.contains(call.id)) throw Refusal(kNotFound, {call.path});
  if (!may_see(call, sessions.at(call.id).user)) throw Refusal(kInsufficientPrivilege);
  return sessions.at(call.id);
}

json created(Service& service, Call& call, const std::string& id, const Account* account) {
  const std::string path = call.path + "/" + id;
  call.response.status = 201;
  call.response.headers["Location"] = path;
  return service.get(path, account);
}

void add_sessions(Service& service) {
  Accounts& accounts = service.accounts;
  service.resource(kRoot + "/SessionService", "SessionService.v1_1_8", [&](Call&) {
    return json{{"ServiceEnabled", true},
                {"SessionTimeout", accounts.session_timeout.count()},
                {"Sessions", link(kSessions)}};
  });
  service.route("PATCH", kRoot + "/SessionService", Role::kAdministrator, [&](Call& call) {
    const std::int64_t seconds =
        Fields(call.body, {"SessionTimeout"}, service.get(call.path, call.account)).integer("SessionTimeout");
    if (seconds < 30 || seconds > 86'400)
      throw Refusal(kPropertyRange, {std::to_string(seconds), "SessionTimeout"});
    accounts.session_timeout = std::chrono::seconds(seconds);
    return json();
  });
  service.collection(kSessions, "Session", [&](Call& call) {
    Names ids;
    for (const auto& [id, session] : accounts.sessions()) {
      if (may_see(call, session.user)) ids.push_back(id);
    }
    return ids;
  });
  service.route("POST", kSessions, Role::kAnybody, [&](Call& call) {
    const Fields fields(call.body, {"UserName", "Password", "Context"}, {});
    const std::string name = fields.text("UserName");
    const Account* account = accounts.authenticate(name, fields.text("Password"));
    if (account == nullptr) throw Refusal(kNoValidSession);
    const std::string id = accounts.open_session(*account);
    call.response.headers["X-Auth-Token"] = accounts.sessions().at(id).token;
    return created(service, call, id, account);
  });
  service.resource(kSessions + "/*", "Session.v1_5_0", [&](Call& call) {
    return json{
        {"UserName", chosen_session(service, call).user}, {"Password", nullptr}, {"SessionType", "Redfish"}};
  });
  service.route("DELETE", kSessions + "/*", Role::kReadOnly, [&](Call& call) {
    chosen_session(service, call);
    accounts.close_session(call.id);
    return json();
  });
}

Role chosen_role(const Fields& fields) {
  return static_cast<Role>(std::ranges::find(kRoleNames, fields.choice("RoleId", kRoleNames)) -
                           kRoleNames.begin() + 1);
}

const Account& chosen_account(Service& service, const Call& call) {
  if (!may_see(call, call.id)) throw Refusal(kInsufficientPrivilege);
  const Account* account = service.accounts.find(call.id);
  if (account == nullptr) throw Refusal(kNotFound, {call.path});
  return *account;
}

// It stays an enabled administrator, so that nobody can be locked out. It alone is also IPMI's.
bool is_first(const Service& service, const Account& account) {
  return account.name == service.settings.at("user");
}

json change_account(Service& service, Call& call) {
  Account account = chosen_account(service, call);
  const Fields fields(call.body,
                      is_first(service, account) ? Names{"Password"} : Names{"Password", "RoleId", "Enabled"},
                      service.get(call.path, call.account));
  if (call.account->role != Role::kAdministrator && (fields.has("RoleId") || fields.has("Enabled"))) {
    throw Refusal(kInsufficientPrivilege);
  }
  if (fields.has("RoleId")) account.role = chosen_role(fields);
  if (fields.has("Enabled")) account.enabled = fields.boolean("Enabled");
  if (fields.has("Password")) {
    Accounts::set_password(account, fields.text("Password"));
    if (is_first(service, account)) service.bus.call(dbus::kIpmi, "SetPassword", fields.text("Password"));
  }
  service.accounts.store(account);
  return {};
}

void add_accounts(Service& service) {
  Accounts& accounts = service.accounts;
  service.resource(kRoot + "/AccountService", "AccountService.v1_10_0", [](Call&) {
    return json{{"ServiceEnabled", true},
                {"MinPasswordLength", kShortestPassword},
                {"MaxPasswordLength", kLongestPassword},
                {"Accounts", link(kAccounts)},
                {"Roles", link(kRoles)}};
  });
  service.collection(kAccounts, "ManagerAccount", [&](Call& call) {
    Names names;
    for (const Account& account : accounts.all()) {
      if (may_see(call, account.name)) names.push_back(account.name);
    }
    return names;
  });
  service.route("POST", kAccounts, Role::kAdministrator, [&](Call& call) {
    const Fields fields(call.body, {"UserName", "Password", "RoleId", "Enabled"}, {});
    Account account{fields.text("UserName")};
    Accounts::check_name(account.name);
    account.role = chosen_role(fields);
    account.enabled = !fields.has("Enabled") || fields.boolean("Enabled");
    Accounts::set_password(account, fields.text("Password"));
    if (accounts.find(account.name) != nullptr) {
      throw Refusal(kAlreadyExists, {"ManagerAccount", "UserName", account.name});
    }
    const Account creator = *call.account;  // storing may move it
    accounts.store(account);
    return created(service, call, account.name, &creator);
  });
  service.resource(kAccounts + "/*", "ManagerAccount.v1_7_0", [&](Call& call) {
    const Account& account = chosen_account(service, call);
    const std::string state = fmt::format("{} {} {}", name_of(account.role), account.enabled, account.salt);
    return json{{"@odata.etag", fmt::format("\"{:x}\"", std::hash<std::string>()(state))},
                {"UserName", account.name},
                {"Password", nullptr},
                {"RoleId", name_of(account.role)},
                {"Enabled", account.enabled},
                {"Locked", false},
                {"AccountTypes", is_first(service, account) ? Names{"Redfish", "IPMI"} : Names{"Redfish"}},
                {"Links", {{"Role", link(kRoles + "/" + name_of(account.role))}}}};
  });
  service.route("PATCH", kAccounts + "/*", Role::kReadOnly,
                [&](Call& call) { return change_account(service, call); });
  service.route("DELETE", kAccounts + "/*", Role::kAdministrator, [&](Call& call) {
    if (is_first(service, chosen_account(service, call))) throw Refusal(kCannotDelete);
    accounts.remove(call.id);
    return json();
  });

  service.collection(kRoles, "Role", [](Call&) { return kRoleNames; });
  service.resource(kRoles + "/*", "Role.v1_2_2", [](Call& call) {
    if (std::ranges::count(kRoleNames, call.id) == 0) throw Refusal(kNotFound, {call.path});
    Names privileges{"Login", "ConfigureSelf"};
    if (call.id != "ReadOnly") privileges.emplace_back("ConfigureComponents");
    if (call.id == "Administrator")
      privileges.insert(privileges.end(), {"ConfigureManager", "ConfigureUsers"});
    return json{{"RoleId", call.id}, {"IsPredefined", true}, {"AssignedPrivileges", privileges}};
  });
}

}  // namespace

void add_access_resources(Service& service) {
  add_root(service);
  add_sessions(service);
  add_accounts(service);
}

}  // namespace cnuas::manage::redfish
