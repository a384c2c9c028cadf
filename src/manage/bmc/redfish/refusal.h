// Redfish's errors: messages of the Base registry, each with its HTTP status.
#pragma once

#include <exception>
#include <string>
#include <vector>

namespace cnuas::manage::redfish {

struct Fault {
  unsigned status;
  const char* id;
  const char* text;  // %1 and so on stand for the arguments
  const char* resolution;
};

// clang-format off
inline constexpr Fault
    kMalformedJson{400, "MalformedJSON", "The body is not a JSON object, or is nested too deeply.",
                   "Send a JSON object."},
    kEmptyJson{400, "EmptyJSON", "The body has no properties.", "Give a property to change."},
    kPropertyUnknown{400, "PropertyUnknown", "The resource has no property %1.", "Leave it out."},
    kPropertyNotWritable{400, "PropertyNotWritable", "The property %1 is read-only.", "Leave it out."},
    kPropertyMissing{400, "PropertyMissing", "The property %1 is required.", "Add it."},
    kPropertyType{400, "PropertyValueTypeError", "The value %1 is of the wrong type for %2.",
                  "Give a value of the type that the schema has."},
    kPropertyNotInList{400, "PropertyValueNotInList", "The value %1 is not one that %2 can have.",
                       "Choose one of its allowable values."},
    kPropertyRange{400, "PropertyValueOutOfRange", "The value %1 is out of range for %2.",
                   "Give 30 to 86400 seconds."},
    kPropertyFormat{400, "PropertyValueFormatError", "The value %1 is of the wrong form for %2.",
                    "A name is 1 to 16 letters, digits, '-', '_' or '.'. A password is 8 to 19 printable ASCII "
                    "characters, without spaces or double quotes."},
    kParameterUnknown{400, "ActionParameterUnknown", "The action %1 has no parameter %2.", "Leave it out."},
    kParameterMissing{400, "ActionParameterMissing", "The action %1 needs the parameter %2.", "Add it."},
    kParameterType{400, "ActionParameterValueTypeError", "The value %1 is of the wrong type for %2 in %3.",
                   "Give a string."},
    kParameterNotInList{400, "ActionParameterValueNotInList", "The value %1 is not one that %2 can have in %3.",
                        "Choose one of its allowable values."},
    kQueryValue{400, "QueryParameterValueFormatError", "The value %1 is of the wrong form for %2.",
                "Use $expand=. or $expand=.($levels=1)."},
    kCreateLimit{400, "CreateLimitReachedForResource", "The collection is full.", "Delete a member first."},
    kNoValidSession{401, "NoValidSession", "The request has no valid credentials.",
                    "Use Basic authentication or a session's token; `cnuas bmc list` shows the account."},
    kInsufficientPrivilege{403, "InsufficientPrivilege", "The account's role does not allow this.",
                           "Use an account with a higher role."},
    kNotFound{404, "ResourceMissingAtURI", "There is no resource at %1.", "Follow the links from /redfish/v1/."},
    kNotAllowed{405, "OperationNotAllowed", "The resource does not allow this method.", "See the Allow header."},
    kCannotDelete{405, "ResourceCannotBeDeleted", "The first account cannot be deleted.",
                  "Change its password instead."},
    kAlreadyExists{409, "ResourceAlreadyExists", "There is already a %1 whose %2 is %3.", "Choose another."},
    kPrecondition{412, "PreconditionFailed", "The resource has changed since that ETag.", "Read it again."},
    kTooLarge{413, "PayloadTooLarge", "The body is over the limit of 65536 bytes.", "Send less."},
    kMediaType{415, "HeaderInvalid", "The header %1 is not accepted.", "Send Content-Type: application/json."},
    kInternal{500, "InternalError", "The request failed inside the service.", "See the service's log."},
    kQueryUnsupported{501, "QueryParameterUnsupported", "The query parameter %1 is not supported.",
                      "Leave it out."},
    kSessionLimit{503, "SessionLimitExceeded", "There are too many sessions.", "Log out of one."},
    kUnavailable{503, "ServiceTemporarilyUnavailable", "A service of the BMC is silent; try again in %1 seconds.",
                 "Send the request again."};
// clang-format on

struct Refusal : std::exception {
  explicit Refusal(const Fault& its_fault, std::vector<std::string> its_arguments = {})
      : fault(its_fault), arguments(std::move(its_arguments)) {}

  const Fault& fault;
  std::vector<std::string> arguments;
};

}  // namespace cnuas::manage::redfish
