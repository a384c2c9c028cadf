#include "manage/bmc/redfish/service.h"

#include <fmt/core.h>

#include <algorithm>

namespace cnuas::manage::redfish {
namespace {

constexpr int kDeepestBody = 16;
constexpr std::size_t kLongestArgument = 200;

std::string text_of(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }
std::string shown(const json& value) { return value.is_string() ? value.get<std::string>() : text_of(value); }

bool matches(std::string_view pattern, std::string_view path, std::string& id) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == path;
  const std::string_view after = pattern.substr(star + 1);
  if (path.size() < pattern.size() || !path.starts_with(pattern.substr(0, star)) || !path.ends_with(after))
    return false;
  const std::string_view found = path.substr(star, path.size() - star - after.size());
  if (found.find('/') != std::string_view::npos) return false;
  id = found;
  return true;
}

json error_body(const Refusal& refusal) {
  Names arguments = refusal.arguments;
  for (std::string& argument : arguments) argument.resize(std::min(argument.size(), kLongestArgument));
  std::string text;
  for (const char* letter = refusal.fault.text; *letter != '\0'; ++letter) {
    text +=
        *letter == '%' ? arguments.at(static_cast<std::size_t>(*++letter - '1')) : std::string(1, *letter);
  }
  const std::string id = std::string("Base.1.16.") + refusal.fault.id;
  const json message{{"@odata.type", "#Message.v1_1_2.Message"},
                     {"MessageId", id},
                     {"Message", text},
                     {"MessageArgs", arguments},
                     {"MessageSeverity", refusal.fault.status == 400 ? "Warning" : "Critical"},
                     {"Resolution", refusal.fault.resolution}};
  return {{"error", {{"code", id}, {"message", text}, {"@Message.ExtendedInfo", json::array({message})}}}};
}

json read_body(const http::Request& request) {
  if (request.too_large) throw Refusal(kTooLarge);
  if (request.body.empty()) return json::object();
  const std::string type = request.header("content-type");
  if (!type.empty() && !type.starts_with("application/json"))
    throw Refusal(kMediaType, {"Content-Type: " + type});
  const auto limit_depth = [](int depth, json::parse_event_t, json&) {
    return depth <= kDeepestBody ? true : throw Refusal(kMalformedJson);
  };
  json body = json::parse(request.body, limit_depth, false);
  if (!body.is_object()) throw Refusal(kMalformedJson);
  return body;
}

// Parameters without a $ are to be ignored.
bool wants_expansion(const http::Request& request) {
  for (const auto& [name, value] : request.query) {
    if (name.starts_with('$') && name != "$expand") throw Refusal(kQueryUnsupported, {name});
    if (name == "$expand" && value != "." && value != ".($levels=1)")
      throw Refusal(kQueryValue, {value, name});
  }
  return request.query.contains("$expand");
}

}  // namespace

json link(const std::string& path) { return {{"@odata.id", path}}; }

json links(const Names& paths) {
  json all = json::array();
  for (const std::string& path : paths) all.push_back(link(path));
  return all;
}

std::string date_time(std::uint64_t milliseconds_since_1970) {
  const auto seconds = static_cast<std::time_t>(milliseconds_since_1970 / 1000);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T+00:00", std::gmtime(&seconds));
  return text.data();
}

Fields::Fields(const json& given, const Names& writable, const json& current) : given_(given) {
  for (const auto& member : given.items()) {
    if (std::ranges::count(writable, member.key()) > 0 || member.key().starts_with("@odata.")) continue;
    throw Refusal(current.contains(member.key()) ? kPropertyNotWritable : kPropertyUnknown, {member.key()});
  }
}

const json& Fields::member(const std::string& name, bool (json::*is_right)() const noexcept) const {
  if (!has(name)) throw Refusal(kPropertyMissing, {name});
  const json& value = given_[name];
  if (!(value.*is_right)())
    throw Refusal(kPropertyType, {name == "Password" ? "(hidden)" : shown(value), name});
  return value;
}

std::string Fields::text(const std::string& name) const { return member(name, &json::is_string); }
bool Fields::boolean(const std::string& name) const { return member(name, &json::is_boolean); }
std::int64_t Fields::integer(const std::string& name) const { return member(name, &json::is_number_integer); }
const json& Fields::object(const std::string& name) const { return member(name, &json::is_object); }

std::string Fields::choice(const std::string& name, const Names& allowed) const {
  std::string chosen = text(name);
  if (std::ranges::count(allowed, chosen) == 0) throw Refusal(kPropertyNotInList, {chosen, name});
  return chosen;
}

Service::Service(Scheduler& scheduler, dbus::Bus& its_bus, const bmc::Settings& its_settings)
    : bus(its_bus),
      settings(its_settings),
      accounts(scheduler, settings.at("user"), settings.at("password")) {}

void Service::route(const std::string& method, const std::string& path, Role role, Handler handler) {
  routes_.push_back({method, path, role, std::move(handler)});
}

void Service::resource(const std::string& path, const std::string& type, Handler handler, Role role) {
  types_.push_back(type);
  route("GET", path, role, [type, handler = std::move(handler)](Call& call) {
    const std::string schema = type.substr(0, type.find('.'));
    json whole{{"@odata.id", call.path}, {"@odata.type", fmt::format("#{}.{}", type, schema)}};
    whole["Name"] = call.id.empty() ? schema : call.id;
    if (!type.ends_with("Collection")) whole["Id"] = call.path.substr(call.path.rfind('/') + 1);
    whole.update(handler(call));
    return whole;
  });
}

void Service::collection(const std::string& path, const std::string& member_schema,
                         std::function<Names(Call&)> ids) {
  resource(path, member_schema + "Collection", [ids = std::move(ids)](Call& call) {
    Names paths = ids(call);
    for (std::string& id : paths) id.insert(0, call.path + "/");
    return json{{"Members", links(paths)}, {"Members@odata.count", paths.size()}};
  });
}

json Service::reset_action(const std::string& owner, const std::string& schema, Role role, const Names& types,
                           std::function<void(const std::string&)> reset) {
  const std::string action = schema + ".Reset";
  const std::string target = owner + "/Actions/" + action;
  route("POST", target, role, [action, types, reset = std::move(reset)](Call& call) {
    for (const auto& member : call.body.items()) {
      if (member.key() != "ResetType") throw Refusal(kParameterUnknown, {action, member.key()});
    }
    if (call.body.empty()) throw Refusal(kParameterMissing, {action, "ResetType"});
    const json& type = call.body["ResetType"];
    if (!type.is_string()) throw Refusal(kParameterType, {shown(type), "ResetType", action});
    if (std::ranges::count(types, shown(type)) == 0) {
      throw Refusal(kParameterNotInList, {shown(type), "ResetType", action});
    }
    reset(shown(type));
    return json();
  });
  resource(owner + "/ResetActionInfo", "ActionInfo.v1_1_2", [types](Call&) {
    const json parameter{
        {"Name", "ResetType"}, {"Required", true}, {"DataType", "String"}, {"AllowableValues", types}};
    return json{{"Parameters", json::array({parameter})}};
  });
  // Some clients know only the list, and others only the ActionInfo.
  return {{"#" + action,
           {{"target", target},
            {"ResetType@Redfish.AllowableValues", types},
            {"@Redfish.ActionInfo", owner + "/ResetActionInfo"}}}};
}

const Account* Service::authenticate(const http::Request& request) {
  if (const auto& basic = request.basic_credentials)
    return accounts.authenticate(basic->first, basic->second);
  return accounts.authenticate(request.header("x-auth-token"));
}

// Without credentials, one cannot even learn which paths exist.
const Service::Route& Service::choose_route(const std::string& method, Call& call) const {
  const Route* chosen = nullptr;
  std::string allowed;
  for (const Route& route : routes_) {
    if (!matches(route.path, call.path, call.id)) continue;
    allowed += (allowed.empty() ? "" : ", ") + route.method + (route.method == "GET" ? ", HEAD" : "");
    if (route.method == method) chosen = &route;
  }
  const bool open = chosen != nullptr && chosen->role == Role::kAnybody;
  if (!open && call.account == nullptr) throw Refusal(kNoValidSession);
  if (allowed.empty()) throw Refusal(kNotFound, {call.path});
  call.response.headers["Allow"] = allowed;
  if (chosen == nullptr) throw Refusal(kNotAllowed);
  if (!open && call.account->role < chosen->role) throw Refusal(kInsufficientPrivilege);
  return *chosen;
}

json Service::get(const std::string& path, const Account* account) {
  Call call{.path = path, .account = account};
  return choose_route("GET", call).handler(call);
}

void Service::expand(json& value, const Account* account, bool top) {
  if (!top && value.is_object() && value.size() == 1 && value.contains("@odata.id")) {
    try {
      value = get(value["@odata.id"], account);
    } catch (const Refusal&) {
      return;  // it stays a link
    }
  } else if (value.is_structured()) {
    for (const auto& member : value.items()) {
      if (member.key() != "Links") expand(member.value(), account, false);
    }
  }
}

void Service::dispatch(const http::Request& request, Call& call) {
  call.account = authenticate(request);
  const Route& route = choose_route(request.method == "HEAD" ? "GET" : request.method, call);
  const bool expands = wants_expansion(request) && route.method == "GET";
  call.body = read_body(request);
  if (route.method == "PATCH") {
    if (call.body.empty()) throw Refusal(kEmptyJson);
    const std::string expected = request.header("if-match");
    if (!expected.empty() && expected != "*" &&
        get(call.path, call.account).value("@odata.etag", expected) != expected) {
      throw Refusal(kPrecondition);
    }
  }

  json result = route.handler(call);
  if (expands) expand(result, call.account, true);
  if (result.contains("@odata.etag")) call.response.headers["ETag"] = result["@odata.etag"];
  if (!result.is_null()) call.response.body = text_of(result);
  if (call.response.body.empty()) call.response.status = 204;
}

http::Response Service::serve(const http::Request& request) {
  Call call{.path = request.path};
  if (call.path.ends_with('/')) call.path.pop_back();
  const auto refuse = [&](const Refusal& refusal) {
    call.response.status = refusal.fault.status;
    call.response.body = text_of(error_body(refusal));
    if (refusal.fault.status == 401) call.response.headers["WWW-Authenticate"] = R"(Basic realm="Redfish")";
  };
  try {
    dispatch(request, call);
  } catch (const Refusal& refusal) {
    refuse(refusal);
  } catch (const dbus::Error& error) {
    refuse(error.name() == dbus::kNotFound ? Refusal(kNotFound, {call.path}) : Refusal(kUnavailable, {"5"}));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{} {} failed: {}\n", request.method, text_of(call.path), error.what());
    refuse(Refusal(kInternal));
  }
  call.response.headers.insert(
      {{"OData-Version", "4.0"}, {"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
  if (!call.response.body.empty() && call.response.content_type.empty())
    call.response.content_type = "application/json";
  return std::move(call.response);
}

}  // namespace cnuas::manage::redfish
