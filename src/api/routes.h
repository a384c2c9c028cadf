// The command line as REST: `cnuas switch link a 3 down` is POST /api/v1/switch/link.
//
// No route is written by hand. The commands come from `cnuas --commands`, and those that are made from one of
// lab/control's operations take their types from it and go straight to the daemon. The others run
// `cnuas`.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/parameter.h"
#include "base/record.h"
#include "lab/control/lab_directory.h"

namespace cnuas::api {

inline constexpr std::string_view kRoutePrefix = "/api/v1/";

struct Route {
  std::string command;  // "switch link"
  std::string summary;
  std::vector<Parameter> parameters;
  const Shape* result = nullptr;  // null if it has no schema
  bool is_operation = false;
  bool only_reads = false;   // so it also takes GET
  bool prints_json = false;  // it has --json

  std::string path() const;
  bool runs_program() const {
    return !parameters.empty() && parameters.back().kind == Parameter::Kind::kCommand;
  }
};

std::vector<Route> discover_routes();
// Throws HttpError, with a suggestion.
const Route& find_route(const std::vector<Route>& routes, const std::string& path);

// The object of arguments, checked against the route's parameters. Throws InputError.
nlohmann::json read_arguments(const Route& route, const std::multimap<std::string, std::string>& query,
                              const std::string& body);

// The same for an operation, whose arguments are single values.
NamedValues named_values_of(const nlohmann::json& arguments);

// Like lab::call_for_json(), but a lab that is not there is HttpError 503.
std::string call_lab(const lab::LabDirectory& directory, const std::string& operation,
                     const NamedValues& arguments);

}  // namespace cnuas::api
