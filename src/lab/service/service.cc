#include "lab/service/service.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text_table.h"
#include "lab/control/log.h"

namespace cnuas::lab {
namespace {

using nlohmann::json;

template <typename Named>
const Named& find_named(const std::vector<Named>& all, const std::string& name, std::string_view kind) {
  std::vector<std::string_view> names;
  for (const Named& candidate : all) {
    if (candidate.name == name) return candidate;
    names.emplace_back(candidate.name);
  }
  throw InputError("there is no {} {}; {}", kind, quote_word(name),
                   names.empty() ? "leave it out" : suggest_spelling(name, names));
}

void check_kind(const Parameter& parameter, const json& value) {
  const auto expect = [&](bool holds, const char* wanted) {
    if (!holds) throw InputError("'{}' must be {}, not {}", parameter.name, wanted, value.type_name());
  };
  switch (parameter.kind) {
    case Parameter::Kind::kText: return expect(value.is_string(), "text");
    case Parameter::Kind::kInteger: return expect(value.is_number_integer(), "a whole number");
    case Parameter::Kind::kNumber: return expect(value.is_number(), "a number");
    case Parameter::Kind::kBoolean: return expect(value.is_boolean(), "true or false");
  }
}

}  // namespace

// Nothing is copied before it is known to be flat: copying recurses, and a request may nest without end.
json read_request(std::string_view line) {
  json request = json::parse(line, nullptr, false);
  if (!request.is_object() || !request["operation"].is_string()) {
    throw InputError(R"(a request is one line of JSON: {{"operation": NAME, "arguments": {{...}}}})");
  }
  const Operation& operation = operation_of(request);
  json& arguments = request["arguments"];
  if (arguments.is_null()) arguments = json::object();
  if (!arguments.is_object())
    throw InputError("'arguments' must be an object, not {}", arguments.type_name());
  for (const auto& member : arguments.items()) {
    check_kind(find_named(operation.parameters, member.key(), "parameter"), member.value());
  }
  for (const Parameter& parameter : operation.parameters) {
    if (parameter.use == Parameter::Use::kRequired && !arguments.contains(parameter.name)) {
      throw InputError("'{}' needs the argument '{}'", operation.name, parameter.name);
    }
  }
  return request;
}

const Operation& operation_of(const json& request) {
  return find_named(operations(), request["operation"], "operation");
}

const std::vector<Operation>& operations() {
  static const std::vector<Operation> kAll = [] {
    std::vector<Operation> all;
    add_lab_operations(all);
    add_activity_operations(all);
    add_guest_operations(all);
    add_nic_operations(all);
    add_why_operations(all);
    add_fault_operations(all);
    add_switch_operations(all);
    add_subnet_operations(all);
    add_shelf_operations(all);
    add_bmc_operations(all);
    add_gpu_operations(all);
    add_link_operations(all);
    return all;
  }();
  return kAll;
}

std::string serve_request(Lab& lab, std::string_view line) {
  return reply_from([&] {
    const json request = read_request(line);
    return operation_of(request).run(lab, request["arguments"]);
  });
}

std::string reply_from(const std::function<json()>& work) {
  try {
    return json_text({{"result", work()}});
  } catch (const InputError& error) {
    return error_reply(error.what(), true);
  } catch (const std::exception& error) {
    log_line(fmt::format("a request failed: {}", error.what()));
    return error_reply(error.what(), false);
  }
}

std::string error_reply(std::string_view words, bool is_bad_input) {
  return json_text({{"error", words}, {"kind", is_bad_input ? "input" : "failure"}});
}

std::string json_text(const json& value, int indent) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

std::string cell_text(const json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return value.is_null() ? "-" : value.dump();
  std::string joined;
  for (const json& item : value) joined += (joined.empty() ? "" : ",") + cell_text(item);
  return joined.empty() ? "-" : joined;
}

std::string render_rows(const json& objects, const std::vector<std::string>& members) {
  std::vector<std::vector<std::string>> rows{members};
  for (std::string& heading : rows.front()) {
    for (char& letter : heading) letter = letter == '_' ? ' ' : static_cast<char>(std::toupper(letter));
  }
  for (const json& object : objects) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const std::string& member : members) row.push_back(cell_text(object.value(member, json())));
  }
  return format_table(rows);
}

}  // namespace cnuas::lab
