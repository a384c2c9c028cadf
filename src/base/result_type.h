// What a command gives: the shape of its result, which is what --json prints, and its form for a terminal.
#pragma once

#include "base/json.h"

namespace cnuas {

struct ResultType {
  const Shape* shape = nullptr;
  AnyValue (*make)() = nullptr;
  std::function<std::string(const AnyValue& result)> render;  // ends in a newline

  void append_json(std::string& text, const AnyValue& result,
                   JsonLayout layout = JsonLayout::kOneLine) const {
    cnuas::append_json(text, *shape, result.address(*shape->type), layout);
  }
  AnyValue from_json(std::string_view text) const {
    AnyValue result = make();
    read_json(text, *shape, result.address(*shape->type));
    return result;
  }
};

// For a result that only programs read.
template <typename Result>
ResultType unrendered() {
  return {&shape_of<Result>(), [] { return AnyValue::of(Result{}); }};
}

template <typename Result>
ResultType rendered_by(std::string (*render)(const Result&)) {
  ResultType type = unrendered<Result>();
  type.render = [render](const AnyValue& result) { return render(result.as<Result>()); };
  return type;
}

}  // namespace cnuas
