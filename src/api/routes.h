// The command line as REST: `cnuas switch link a 3 down` is POST /api/v1/switch/link.
//
// No route is written by hand. The commands come from `cnuas --commands`, and those that are made from one of
// lab/service/service.h's operations take their types from it and go straight to the daemon. The others run
// `cnuas`.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "lab/control/lab_directory.h"

namespace cnuas::api {

inline constexpr std::string_view kRoutePrefix = "/api/v1/";

struct Field {
  enum class Type {
    kText,
    kInteger,
    kNumber,
    kBoolean,
    kWord,     // text or a number, for the command to make sense of
    kWords,    // a list of those
    kCommand,  // a list that goes after "--"
  };

  std::string name;  // "link_layer", for --link-layer
  std::string help;
  Type type = Type::kText;
  bool required = false;
  std::string option;  // of a command that is run: "--link-layer", or empty for a positional
};

struct Route {
  std::string command;  // "switch link"
  std::string summary;
  std::vector<Field> fields;
  bool is_operation = false;
  bool only_reads = false;   // so it also takes GET
  bool prints_json = false;  // it has --json

  std::string path() const;
  bool runs_program() const { return !fields.empty() && fields.back().type == Field::Type::kCommand; }
};

std::vector<Route> discover_routes();
// Throws HttpError, with a suggestion.
const Route& find_route(const std::vector<Route>& routes, const std::string& path);

// The object of arguments, checked against the route's fields. Throws InputError.
nlohmann::json read_arguments(const Route& route, const std::multimap<std::string, std::string>& query,
                              const std::string& body);

// Like lab::call(), but a lab that is not there is HttpError 503.
nlohmann::json call_lab(const lab::LabDirectory& directory, const std::string& operation,
                        const nlohmann::json& arguments);

}  // namespace cnuas::api
