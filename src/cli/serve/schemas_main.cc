// A tool of the build, which writes the types of all results.
//   schemas json         prints an object with the schema of each command's result, for tests/released
//   schemas FILE.d.ts    writes them as TypeScript, for the web UI
#include <algorithm>

#include "api/results.h"
#include "base/error.h"
#include "base/json.h"
#include "base/output_file.h"
#include "lab/control/command_results.h"
#include "os/program.h"
#include "predict/facility/web_scene.h"

namespace cnuas::cli {
namespace {

class TypeScript {
 public:
  // Also declares the records that the type refers to.
  std::string type_of(const Shape& shape) {
    using enum Shape::Kind;
    switch (shape.kind) {
      case kBoolean: return "boolean";
      case kSigned:
      case kUnsigned:
      case kNumber: return "number";
      case kText: return "string";
      case kWord: return union_of(shape.words);
      case kScalar: return "string | number | boolean";
      case kOptional: return type_of(*shape.item) + (shape.is_omitted_if_empty ? "" : " | null");
      case kList: return list_of(type_of(*shape.item), shape.length);
      case kMap: return fmt::format("Record<string, {}>", type_of(*shape.item));
      case kRecord: break;
    }
    declare(shape);
    return std::string(shape.name);
  }

  const std::string& declarations() const { return declarations_; }

 private:
  static std::string list_of(const std::string& item, std::size_t length) {
    if (length == 0) return fmt::format("Array<{}>", item);
    std::string items = item;
    while (--length > 0) items += ", " + item;
    return fmt::format("[{}]", items);
  }

  static std::string union_of(std::span<const std::string_view> words) {
    std::string text;
    for (const std::string_view word : words)
      text += (text.empty() ? "" : " | ") + to_json(std::string(word));
    return text;
  }

  void declare(const Shape& record) {
    const auto [known, is_new] = records_.emplace(record.name, &record);
    if (known->second != &record)
      throw Failure("two results have a struct named {}; rename one", record.name);
    if (!is_new) return;
    std::string members;
    for (const auto& [name, offset, shape] : record.members)
      members += fmt::format("  {}{}: {};\n", name, shape->is_omitted_if_empty ? "?" : "", type_of(*shape));
    declarations_ += fmt::format("export interface {} {{\n{}}}\n\n", record.name, members);
  }

  std::map<std::string_view, const Shape*> records_;
  std::string declarations_;
};

std::string typescript() {
  TypeScript types;
  types.type_of(shape_of<api::Output>());
  types.type_of(shape_of<api::ReportListing>());
  types.type_of(shape_of<predict::facility::SceneCampus>());
  std::string routes;
  for (const auto& [command, shape] : lab::command_results()) {
    std::string route = command;
    std::replace(route.begin(), route.end(), ' ', '/');
    routes += fmt::format("  \"{}\": {};\n", route, types.type_of(*shape));
  }
  return fmt::format(
      "// Made by src/cli/serve/schemas_main.cc from the results' C++ structs. Change those, and not "
      "this.\n\n"
      "{}/** By the route's path after /api/v1/. */\nexport interface Results {{\n{}}}\n",
      types.declarations(), routes);
}

std::string schemas() {
  std::string members;
  for (const auto& [command, shape] : lab::command_results())
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", to_json(command), json_schema(*shape));
  return fmt::format("{{{}}}\n", members);
}

}  // namespace
}  // namespace cnuas::cli

int main(int argc, char** argv) {
  using namespace cnuas;
  return os::run_main("schemas", [&] {
    if (argc != 2) throw InputError("give json, or the name of a TypeScript file to write");
    if (std::string_view(argv[1]) == "json") {
      fmt::print("{}", cli::schemas());
    } else {
      write_file(argv[1], cli::typescript());
    }
    return 0;
  });
}
