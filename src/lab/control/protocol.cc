#include "lab/control/protocol.h"

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::lab {
namespace {

constexpr std::string_view kBeforeResult = R"({"result":)";

const Parameter& parameter_of(const Operation& operation, const std::string& key) {
  std::vector<std::string> keys;
  for (const Parameter& parameter : operation.parameters) {
    if (keys.emplace_back(parameter.key()) == key) return parameter;
  }
  throw InputError("there is no parameter {}; {}", quote_word(key),
                   keys.empty() ? "leave it out" : suggest_spelling(key, {keys.begin(), keys.end()}));
}

void check_kind(const Parameter& parameter, const Scalar& value) {
  using Type = Scalar::Type;
  const auto expect = [&](bool holds, const char* wanted) {
    if (!holds) throw InputError("'{}' must be {}, not {}", parameter.key(), wanted, value.type_name());
  };
  switch (parameter.kind) {
    case Parameter::Kind::kInteger: return expect(value.type == Type::kInteger, "a whole number");
    case Parameter::Kind::kNumber:
      return expect(value.type == Type::kInteger || value.type == Type::kNumber, "a number");
    case Parameter::Kind::kValue:
      return expect(value.type == Type::kInteger || value.type == Type::kNumber || value.type == Type::kText,
                    "text or a number");
    case Parameter::Kind::kFlag: return expect(value.type == Type::kBoolean, "true or false");
    default: return expect(value.type == Type::kText, "text");
  }
}

NamedValues members_of(std::string_view line) {
  try {
    return read_named_values(line).value_or(NamedValues());
  } catch (const JsonSyntaxError&) {
    return {};
  }
}

}  // namespace

std::string request_line(std::string_view operation, const NamedValues& arguments) {
  return fmt::format(R"({{"arguments":{},"operation":{}}})", to_json(arguments),
                     to_json(std::string(operation)));
}

Call read_request(std::string_view line) {
  const NamedValues request = members_of(line);
  const Scalar* name = request.given("operation");
  if (name == nullptr || name->type != Scalar::Type::kText)
    throw InputError(R"(a request is one line of JSON: {{"operation": NAME, "arguments": {{...}}}})");
  Call call{&operation_named(name->text)};
  if (const Scalar* arguments = request.given("arguments")) {
    if (arguments->type != Scalar::Type::kObject)
      throw InputError("'arguments' must be an object, not {}", arguments->type_name());
    call.arguments = *read_named_values(line, "arguments");
  }
  for (const auto& [key, value] : call.arguments) check_kind(parameter_of(*call.operation, key), value);
  for (const Parameter& parameter : call.operation->parameters) {
    if (parameter.required && !call.arguments.contains(parameter.key()))
      throw InputError("'{}' needs the argument '{}'", call.operation->name, parameter.key());
  }
  return call;
}

std::string result_reply(const Operation& operation, const AnyValue& result) {
  std::string reply(kBeforeResult);
  operation.result.append_json(reply, result);
  reply += '}';
  return reply;
}

std::string error_reply(std::string_view words, bool is_bad_input) {
  return to_json(NamedValues{{"error", std::string(words)}, {"kind", is_bad_input ? "input" : "failure"}});
}

bool is_result_reply(std::string_view reply) { return reply.starts_with(kBeforeResult); }

std::string_view result_in(std::string_view reply) {
  if (is_result_reply(reply))
    return reply.substr(kBeforeResult.size(), reply.size() - kBeforeResult.size() - 1);
  const NamedValues error = members_of(reply);
  const std::string words = error.text("error").value_or("the daemon's reply makes no sense");
  if (error.text("kind") == "input") throw InputError("{}", words);
  throw Failure("{}", words);
}

}  // namespace cnuas::lab
