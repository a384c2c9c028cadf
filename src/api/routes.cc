#include "api/routes.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "api/guard.h"
#include "api/json_text.h"
#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"
#include "lab/control/client.h"
#include "lab/control/command_results.h"
#include "lab/control/operation.h"
#include "os/process.h"
#include "os/unix_socket.h"

namespace cnuas::api {
namespace {

using nlohmann::json;
using Kind = Parameter::Kind;

// They make sense only at a terminal.
const std::set<std::string> kTerminalOnly{"serve", "blade console --attach"};

void adopt_operation(Route& route) {
  const auto found = std::ranges::find(lab::operations(), route.command, &lab::Operation::name);
  if (found == lab::operations().end() || !found->result.render) return;
  route.is_operation = true;
  route.only_reads = !found->changes_state;
  route.parameters = found->parameters;
}

void add_option(Route& route, const std::vector<std::string>& columns) {
  static const std::map<std::string, Kind> kKinds{
      {"flag", Kind::kFlag}, {"value", Kind::kValue}, {"list", Kind::kList}, {"command", Kind::kCommand}};
  const std::string& spelling = columns.at(1);
  route.prints_json |= spelling == "--json";
  if (spelling == "--json" || kTerminalOnly.contains(route.command + " " + spelling)) return;
  route.parameters.push_back({.names = spelling,
                              .help = columns.at(4),
                              .kind = kKinds.at(columns.at(2)),
                              .required = columns.at(3) == "required" || columns.at(2) == "command"});
}

// The format is described in cli/kit/command.h. A part that was left out of the build lists nothing.
void add_commands_of(std::vector<std::string> program, std::vector<Route>& routes) {
  program.emplace_back("--commands");
  const os::CommandResult listing = os::run_command(program);
  if (listing.status != 0) return;
  std::istringstream lines(listing.output);
  for (std::string line; std::getline(lines, line);) {
    std::vector<std::string> columns;
    std::istringstream cells(line + "\t");
    for (std::string cell; std::getline(cells, cell, '\t');) columns.push_back(cell);
    if (columns[0] == "part" && !kTerminalOnly.contains(columns.at(1)))
      add_commands_of({program.front(), columns.at(1)}, routes);
    if (columns[0] == "command") routes.push_back({columns.at(1), columns.at(2)});
    if (columns[0] == "option") add_option(routes.back(), columns);
  }
}

const Parameter& parameter_of(const Route& route, const std::string& key) {
  std::vector<std::string> keys;
  for (const Parameter& parameter : route.parameters) {
    if (keys.emplace_back(parameter.key()) == key) return parameter;
  }
  throw InputError("'{}' takes no {}; {}", route.command, quote_word(key),
                   keys.empty() ? "leave it out" : suggest_spelling(key, {keys.begin(), keys.end()}));
}

bool is_word(const json& value) { return value.is_string() || value.is_number(); }

void check_value(const Parameter& parameter, const json& value) {
  const auto expect = [&](bool holds, std::string_view wanted) {
    if (holds) return;
    throw InputError("'{}' must be {}, not {}", parameter.key(), wanted,
                     quote_word(value.is_string() ? value.get<std::string>() : json_text(value)));
  };
  switch (parameter.kind) {
    case Kind::kText: return expect(value.is_string(), "text");
    case Kind::kInteger:
      return expect(value.is_number_unsigned() && value <= UINT32_MAX, "a whole number from 0 to 4294967295");
    case Kind::kNumber: return expect(value.is_number(), "a number");
    case Kind::kFlag: return expect(value.is_boolean(), "true or false");
    case Kind::kValue: return expect(is_word(value), "text or a number");
    case Kind::kList:
    case Kind::kCommand:
      return expect(value.is_array() && std::all_of(value.begin(), value.end(), is_word), "a list of words");
  }
}

// Depth is refused while parsing, because copying and printing a value both recurse.
json parse_body(const std::string& body) {
  std::set<std::string> names;
  const auto watch = [&](int depth, json::parse_event_t event, const json& parsed) {
    if (depth > 2) throw InputError("the body nests too deeply; an argument is a value or a list of values");
    if (event == json::parse_event_t::key && depth == 1 && !names.insert(parsed.get<std::string>()).second)
      throw InputError("{} is given twice", quote_word(parsed.get<std::string>()));
    return true;
  };
  try {
    json arguments = json::parse(body, watch);
    if (arguments.is_object()) return arguments;
    throw InputError("the body must be a JSON object of arguments, not {}", arguments.type_name());
  } catch (const json::exception& error) {
    const std::string_view words = error.what();  // "[json.exception...] WORDS; last read: ..."
    const std::size_t start = words.find("] ") + 2;
    throw InputError("the body is not JSON: {:.200}", words.substr(start, words.find("; last read") - start));
  }
}

json value_from_query(const Parameter& parameter, const std::string& text) {
  if (parameter.kind == Kind::kList || parameter.kind == Kind::kCommand) return json::array({text});
  if (parameter.kind == Kind::kText || parameter.kind == Kind::kValue) return text;
  json value = json::parse(text, nullptr, false);
  if (value.is_number() || value.is_boolean()) return value;
  return text;
}

}  // namespace

std::string Route::path() const {
  std::string path = std::string(kRoutePrefix) + command;
  std::replace(path.begin(), path.end(), ' ', '/');
  return path;
}

std::vector<Route> discover_routes() {
  const std::string cnuas = os::find_beside_us("cnuas");
  std::vector<Route> routes;
  add_commands_of({cnuas}, routes);
  if (routes.empty())
    throw Failure("`{} --commands` lists nothing; build it again with `./dev build`", cnuas);
  const std::map<std::string, const Shape*> results = lab::command_results();
  for (Route& route : routes) {
    adopt_operation(route);
    if (results.contains(route.command)) route.result = results.at(route.command);
  }
  return routes;
}

const Route& find_route(const std::vector<Route>& routes, const std::string& path) {
  std::vector<std::string> paths;
  for (const Route& route : routes) {
    if (paths.emplace_back(route.path()) == path) return route;
  }
  throw HttpError(kNotFound, "there is no route {}; {}", quote_word(path),
                  suggest_spelling(path, {paths.begin(), paths.end()}));
}

json read_arguments(const Route& route, const std::multimap<std::string, std::string>& query,
                    const std::string& body) {
  json arguments = json::object();
  if (!body.empty()) {
    const json given = parse_body(body);
    for (const auto& member : given.items()) {
      const Parameter& parameter = parameter_of(route, member.key());
      if (!member.value().is_null()) arguments[parameter.key()] = member.value();
    }
  }
  for (const auto& [name, text] : query) {
    if (name == kTokenParameter) continue;
    if (arguments.contains(name)) throw InputError("{} is given twice", quote_word(name));
    arguments[name] = value_from_query(parameter_of(route, name), text);
  }
  for (const Parameter& parameter : route.parameters) {
    if (arguments.contains(parameter.key())) {
      check_value(parameter, arguments[parameter.key()]);
    } else if (parameter.required) {
      throw InputError("'{}' needs the argument '{}'", route.command, parameter.key());
    }
  }
  return arguments;
}

NamedValues named_values_of(const json& arguments) { return *read_named_values(json_text(arguments)); }

std::string call_lab(const lab::LabDirectory& directory, const std::string& operation,
                     const NamedValues& arguments) {
  try {
    return lab::call_for_json(directory, operation, arguments);
  } catch (const Failure& failure) {
    try {
      os::connect_unix(directory.control_socket(), SOCK_STREAM);
    } catch (const std::system_error&) {
      throw HttpError(kUnavailable, "{}", failure.what());
    }
    throw;
  }
}

}  // namespace cnuas::api
