// The lines on the control socket. A request is {"operation": NAME, "arguments": {...}}, and its reply is
// either
// {"result": ...} or {"error": WORDS, "kind": "input" or "failure"}.
#pragma once

#include "lab/control/operation.h"

namespace cnuas::lab {

// The arguments have been checked against the operation's parameters.
struct Call {
  const Operation* operation = nullptr;
  NamedValues arguments;
};

std::string request_line(std::string_view operation, const NamedValues& arguments);
// Throws InputError.
Call read_request(std::string_view line);

std::string result_reply(const Operation& operation, const AnyValue& result);
std::string error_reply(std::string_view words, bool is_bad_input);

bool is_result_reply(std::string_view reply);
// The result's JSON, which is not parsed. For an error, throws the InputError or Failure that it tells of.
std::string_view result_in(std::string_view reply);

}  // namespace cnuas::lab
