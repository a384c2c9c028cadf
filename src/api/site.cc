#include "api/site.h"

#include <nlohmann/json.hpp>

#include "api/commands.h"
#include "api/guard.h"
#include "api/metrics.h"
#include "api/openapi.h"
#include "base/spelling.h"

namespace cnuas::api {
namespace {

Response refuse_method(const Request& request, const char* allowed) {
  Response response = error_response(
      kMethodNotAllowed,
      fmt::format("{} takes {}, not {}", quote_word(request.path), allowed, quote_word(request.method)));
  response.headers["Allow"] = allowed;
  return response;
}

bool is_get(const Request& request) { return request.method == "GET" || request.method == "HEAD"; }

}  // namespace

Site::Site(lab::LabDirectory directory, std::string token)
    : directory_(std::move(directory)), token_(std::move(token)), routes_(discover_routes()) {
  add_page("/events", [this](const Request& request) { return events_.subscribe(request); });
  add_page("/metrics", [this](const Request&) {
    return Response{"text/plain; version=0.0.4; charset=utf-8", collect_metrics(directory_)};
  });
  add_page("/openapi.json", [this](const Request&) {
    return Response{"application/json", describe_routes(routes_)};
  });
}

Handlers Site::handlers() {
  return {[this](const Request& request) { check_caller(request, token_); },
          [this](const Request& request) { return answer(request); }};
}

Response Site::answer(const Request& request) {
  if (request.path.starts_with(kRoutePrefix)) return answer_route(find_route(routes_, request.path), request);
  for (const auto& [path, page] : pages_) {
    if (path.ends_with('*') ? request.path.starts_with(path.substr(0, path.size() - 1))
                            : request.path == path)
      return is_get(request) ? page(request) : refuse_method(request, "GET");
  }
  throw HttpError(kNotFound, "there is no page {}; /openapi.json lists the routes", quote_word(request.path));
}

// POST works everywhere, so that no client breaks when a command is found to change nothing.
Response Site::answer_route(const Route& route, const Request& request) {
  if (request.method != "POST" && !(route.only_reads && is_get(request)))
    return refuse_method(request, route.only_reads ? "GET, POST" : "POST");
  const nlohmann::json arguments = read_arguments(route, request.query, request.body);
  Response response = route.is_operation
                          ? Response{"application/json",
                                     call_lab(directory_, route.command, named_values_of(arguments)) + "\n"}
                          : run_command(route, arguments, request);
  if (!route.only_reads) events_.look_now();
  return response;
}

}  // namespace cnuas::api
