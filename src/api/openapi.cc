#include "api/openapi.h"

#include <nlohmann/json.hpp>

#include "api/commands.h"
#include "api/json_text.h"
#include "api/results.h"
#include "base/json.h"

namespace cnuas::api {
namespace {

using nlohmann::json;

// All that does not depend on the routes.
constexpr std::string_view kFrame = R"({
  "openapi": "3.0.3",
  "info": {"title": "Cnuas", "description": "Every command of `cnuas`, as REST."},
  "servers": [{"url": "/"}],
  "security": [{"bearer": []}, {"query": []}],
  "paths": {
    "/events": {"get": {
      "operationId": "events", "tags": ["live"],
      "summary": "Server-sent events: what happens in the lab, or each new result of the watched routes",
      "parameters": [{"name": "watch", "in": "query", "schema": {"type": "array", "items": {"type": "string"}},
                      "description": "A GET route after /api/v1/, such as switch/ports?switch=a"}],
      "responses": {"200": {"description": "An endless stream",
                            "content": {"text/event-stream": {"schema": {"type": "string"}}}},
                    "default": {"$ref": "#/components/responses/Error"}}}},
    "/metrics": {"get": {
      "operationId": "metrics", "tags": ["live"], "summary": "Counters and gauges for Prometheus",
      "responses": {"200": {"description": "Text format 0.0.4",
                            "content": {"text/plain": {"schema": {"type": "string"}}}},
                    "default": {"$ref": "#/components/responses/Error"}}}}
  },
  "components": {
    "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"},
                        "query": {"type": "apiKey", "in": "query", "name": "token"}},
    "schemas": {
      "Word": {"oneOf": [{"type": "string"}, {"type": "number"}]},
      "Error": {"type": "object", "required": ["error", "kind"],
                "properties": {"error": {"type": "string", "description": "What is wrong, and how to fix it"},
                               "kind": {"type": "string", "enum": ["input", "refused", "failure", "no_lab"]},
                               "result": {"description": "The report of a command that failed with one"}}}
    },
    "responses": {"Error": {
      "description": "400, 404, 405, 413: bad input. 401, 403: refused. 409: it failed. 503: no lab is up.",
      "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}}
  }
})";

json reference(std::string_view name) { return {{"$ref", fmt::format("#/components/{}", name)}}; }

json schema_of(const Parameter& parameter) {
  switch (parameter.kind) {
    case Parameter::Kind::kText: return {{"type", "string"}};
    case Parameter::Kind::kInteger: return {{"type", "integer"}, {"minimum", 0}, {"maximum", UINT32_MAX}};
    case Parameter::Kind::kNumber: return {{"type", "number"}};
    case Parameter::Kind::kFlag: return {{"type", "boolean"}};
    case Parameter::Kind::kValue: return {{"allOf", json::array({reference("schemas/Word")})}};
    case Parameter::Kind::kList:
    case Parameter::Kind::kCommand: break;
  }
  return {{"type", "array"}, {"items", reference("schemas/Word")}};
}

json query_parameters(const Route& route) {
  json parameters = json::array();
  for (const Parameter& parameter : route.parameters) {
    parameters.push_back({{"name", parameter.key()},
                          {"in", "query"},
                          {"description", parameter.help},
                          {"required", parameter.required},
                          {"schema", schema_of(parameter)}});
  }
  return parameters;
}

json request_body(const Route& route) {
  json schema{{"type", "object"}, {"additionalProperties", false}, {"properties", json::object()}};
  for (const Parameter& parameter : route.parameters) {
    (schema["properties"][parameter.key()] = schema_of(parameter))["description"] = parameter.help;
    if (parameter.required) schema["required"].push_back(parameter.key());
  }
  json body{{"required", schema.contains("required")}};
  body["content"]["application/json"]["schema"] = schema;
  return body;
}

// Moves each record's schema among the document's components, so that clients' generators name their types.
void name_records(json& schema, json& components) {
  for (const char* inner : {"items", "additionalProperties"}) {
    if (schema.contains(inner)) name_records(schema[inner], components);
  }
  if (!schema.contains("properties")) return;
  for (json& member : schema["properties"]) name_records(member, components);
  // In OpenAPI 3.0 a reference cannot be nullable.
  if (schema.contains("nullable")) return;
  const std::string name = schema["title"];
  components[name] = std::exchange(schema, reference("schemas/" + name));
}

json success(const Route& route, json& components) {
  json response{{"description",
                 fmt::format("What `cnuas {}{}` prints", route.command, route.prints_json ? " --json" : "")}};
  const Shape* shape = route.prints_json ? route.result : &shape_of<Output>();
  json& schema = response["content"]["application/json"]["schema"];
  schema = shape != nullptr ? json::parse(json_schema(*shape)) : json::object();
  name_records(schema, components);
  if (!route.is_operation)
    response["content"][kStreamType]["schema"] = {{"type", "string"}, {"format", "binary"}};
  return response;
}

}  // namespace

std::string describe_routes(const std::vector<Route>& routes) {
  json document = json::parse(kFrame);
  document["info"]["version"] = CNUAS_VERSION;
  for (const Route& route : routes) {
    std::string id = route.command;
    std::replace(id.begin(), id.end(), ' ', '_');
    json& operation = document["paths"][route.path()][route.only_reads ? "get" : "post"];
    operation = {{"operationId", id},
                 {"summary", route.summary},
                 {"tags", json::array({route.command.substr(0, route.command.find(' '))})},
                 {"responses",
                  {{"200", success(route, document["components"]["schemas"])},
                   {"default", reference("responses/Error")}}}};
    if (route.only_reads) {
      operation["parameters"] = query_parameters(route);
    } else {
      operation["requestBody"] = request_body(route);
    }
  }
  return json_text(document, 2) + "\n";
}

}  // namespace cnuas::api
