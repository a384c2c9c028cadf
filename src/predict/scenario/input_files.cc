// Finding, reading and telling apart the files that a run takes.
#include <algorithm>
#include <filesystem>

#include "base/crypto.h"
#include "base/text_file.h"
#include "predict/import/chakra_file.h"
#include "predict/network/word_reader.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

struct Description {
  std::string_view name;
  std::string_view how_to_give;
  std::size_t max_bytes;
};

// By FileKind.
constexpr std::array<Description, 4> kDescriptions = {{
    {"an AICB trace", "give it with -w, as in -w TRACE -n TOPOLOGY -c CONF", kMaxTraceBytes},
    {"a SimAI topology", "give it with -n, as in -w TRACE -n TOPOLOGY -c CONF", kMaxTopologyBytes},
    {"a SimAI.conf", "give it with -c, as in -w TRACE -n TOPOLOGY -c CONF", 1 << 20},
    {"a scenario", "give it by itself, as in cnuas sim run SCENARIO.toml", kMaxTomlBytes},
}};

const Description& describe(FileKind kind) { return kDescriptions[static_cast<std::size_t>(kind)]; }

// From the first line that is not a comment. Only a start that no other kind can have counts.
std::optional<FileKind> evident_kind(std::string_view text) {
  constexpr std::size_t kTopologyCounts = 5;
  std::vector<std::string_view> line;
  for (WordReader words(text, ""); !words.at_end() && (line.empty() || line[0].starts_with('#'));) {
    line = {words.word("")};
    while (!words.at_line_end()) {
      if (const std::string_view word = words.word(""); line.size() <= kTopologyCounts) line.push_back(word);
    }
  }
  if (line.empty()) return std::nullopt;
  const std::vector<std::string_view> keys = SimaiConf::keys();
  const auto is_count = [](std::string_view word) { return parse_whole_number(word).has_value(); };
  if (line[0].starts_with("HYBRID_") || line[0] == "MICRO") return FileKind::kTrace;
  if (std::find(keys.begin(), keys.end(), line[0]) != keys.end()) return FileKind::kConf;
  if (line.size() > kTopologyCounts && std::all_of(line.begin(), line.end() - 1, is_count))
    return FileKind::kTopology;
  if (text.find("[topology") != std::string_view::npos) return FileKind::kScenario;
  return std::nullopt;
}

const TomlValue* find_path(const TomlValue* value, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys)
    value = value != nullptr && value->kind() == TomlValue::Kind::kTable ? value->find(key) : nullptr;
  return value;
}

}  // namespace

InputFile read_input(const std::string& path, FileKind kind, bool takes_foreign) {
  if (path.ends_with(".et"))
    throw InputError("{}: is a Chakra trace, not {}; give it with --chakra", path, describe(kind).name);
  // Enough for any kind, so that a large file in the wrong place is told so.
  std::string bytes = read_file(path, std::max(kMaxTraceBytes, kMaxTopologyBytes));
  InputFile file{.path = path, .sha256 = sha256(bytes)};
  if (bytes.starts_with("cnuas-checkpoint "))
    throw InputError(
        "{}: is a checkpoint, not {}; give it with --resume, after the inputs that it was made from", path,
        describe(kind).name);
  if (const auto format = foreign_format_of(bytes)) {
    const FileKind home =
        format->kind == ForeignFormat::Kind::kConnectionMatrix ? FileKind::kTrace : FileKind::kTopology;
    if (!takes_foreign || format->kind == ForeignFormat::Kind::kNotRead || kind != home)
      throw InputError("{}: is {}, not {}; {}", path, format->name, describe(kind).name, format->advice);
    file.foreign = format->kind;
  }
  file.text = as_text(std::move(bytes), path);
  if (const FileKind evident = evident_kind(file.text).value_or(kind); evident != kind && !file.foreign)
    throw InputError("{}: is {}, not {}; {}", path, describe(evident).name, describe(kind).name,
                     describe(evident).how_to_give);
  if (file.text.size() > describe(kind).max_bytes)
    throw InputError("{}: is longer than the limit of {} bytes", path, describe(kind).max_bytes);
  return file;
}

std::string path_beside(const std::string& scenario_file, const TomlValue& name) {
  return std::filesystem::path(scenario_file).parent_path() / name.text();
}

std::string system_beside(const std::string& scenario_file, const TomlValue& name) {
  const std::vector<std::string_view> built_in = built_in_systems();
  const bool is_file = std::find(built_in.begin(), built_in.end(), name.text()) == built_in.end();
  return is_file ? path_beside(scenario_file, name) : name.text();
}

std::vector<std::string> input_files(const Request& request) {
  std::vector<std::string> paths;
  for (const Setting& setting : request.settings) {
    if (setting.name == "chakra") {
      for (const auto& [rank, path] : find_chakra_files(setting.value)) paths.push_back(path);
    } else if (names_file(setting)) {
      paths.push_back(setting.value);
    }
  }
  // A pipe can be read only once, and that is for the run.
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(request.scenario_file, unreadable)) return paths;
  paths.push_back(request.scenario_file);
  const TomlValue root =
      parse_toml(read_input(request.scenario_file, FileKind::kScenario).text, request.scenario_file);
  for (const TomlValue* name :
       {find_path(&root, {"topology", "file"}), find_path(&root, {"topology", "system"}),
        find_path(&root, {"topology", "lab"}), find_path(&root, {"workload", "aicb", "trace"}),
        find_path(&root, {"workload", "aicb", "simai", "conf"})}) {
    if (name != nullptr) paths.push_back(path_beside(request.scenario_file, *name));
  }
  for (const TomlValue& job : root.list_or_empty("job"))
    paths.push_back(path_beside(request.scenario_file, job.at("trace")));
  return paths;
}

}  // namespace cnuas::predict
