#include <fmt/core.h>

#include "base/json.h"

namespace cnuas {
namespace {

void append_to_list(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

std::string record_keywords(const Shape& record) {
  std::string properties, required;
  for (const Shape::Member& member : record.members) {
    append_to_list(properties, fmt::format(R"("{}":{})", member.name, json_schema(*member.shape)));
    if (!member.shape->is_omitted_if_empty) append_to_list(required, fmt::format(R"("{}")", member.name));
  }
  return fmt::format(R"("type":"object","title":"{}","properties":{{{}}}{})", record.name, properties,
                     required.empty() ? "" : fmt::format(R"(,"required":[{}])", required));
}

// What stands between a schema's braces.
std::string keywords(const Shape& shape, bool may_be_null) {
  using enum Shape::Kind;
  switch (shape.kind) {
    case kBoolean: return R"("type":"boolean")";
    case kSigned:
    case kUnsigned: return R"("type":"integer")";
    case kNumber: return R"("type":"number")";
    case kText: return R"("type":"string")";
    case kWord: {
      std::string words;
      for (const std::string_view word : shape.words) append_to_list(words, to_json(std::string(word)));
      return fmt::format(R"("type":"string","enum":[{}{}])", words, may_be_null ? ",null" : "");
    }
    case kScalar: return R"("oneOf":[{"type":"string"},{"type":"number"},{"type":"boolean"}])";
    case kOptional:
      return shape.is_omitted_if_empty ? keywords(*shape.item, false)
                                       : keywords(*shape.item, true) + R"(,"nullable":true)";
    case kList: return R"("type":"array","items":)" + json_schema(*shape.item);
    case kMap: return R"("type":"object","additionalProperties":)" + json_schema(*shape.item);
    case kRecord: break;
  }
  return record_keywords(shape);
}

}  // namespace

std::string json_schema(const Shape& shape) { return fmt::format("{{{}}}", keywords(shape, false)); }

}  // namespace cnuas
