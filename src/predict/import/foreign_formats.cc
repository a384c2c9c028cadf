#include "predict/import/foreign_formats.h"

#include <algorithm>
#include <vector>

#include "predict/network/word_reader.h"

namespace cnuas::predict {
namespace {

using Kind = ForeignFormat::Kind;
using Line = std::vector<std::string_view>;

constexpr std::size_t kBytesLookedAt = 16'384;
constexpr std::string_view kGiveTopology = "give it with -n";
constexpr std::string_view kOtherTopology =
    "it is not read, so give a topology of SimAI, HPCC or ASTRA-sim, or --system";
constexpr std::string_view kMakeChakra =
    "make a Chakra trace of it with Chakra's own tools, and give that with --chakra";

// Without comments.
std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (WordReader words(text, ""); !words.at_end();) {
    Line line{words.word("")};
    while (!words.at_line_end()) line.push_back(words.word(""));
    if (!line.front().starts_with('#')) lines.push_back(std::move(line));
  }
  return lines;
}

bool is_numbers(const Line& line, std::size_t count) {
  return line.size() == count &&
         std::ranges::all_of(line, [](std::string_view word) { return parse_number(word).has_value(); });
}

std::optional<ForeignFormat> markup_format_of(std::string_view start, std::string_view text) {
  const auto has = [&](char opening, std::string_view words) {
    return start.starts_with(opening) && text.find(words) != std::string_view::npos;
  };
  const auto refused = [](std::string_view name, std::string_view advice) {
    return ForeignFormat{Kind::kNotRead, name, advice};
  };
  if (has('{', "\"logical-dims\""))
    return refused("ASTRA-sim's logical topology", "give its physical topology with -n");
  if (has('{', "\"topology-name\"") || has('{', "\"topologies-per-dim\""))
    return refused("a network of ASTRA-sim 1", "give the YAML of ASTRA-sim 2 with -n");
  if (has('{', "\"scheduling-policy\""))
    return refused("ASTRA-sim's system file", "it is not read, so leave it out");
  if (has('{', "\"traceEvents\"")) return refused("a Kineto or Chrome trace", kMakeChakra);
  if (has('{', "\"schema\"") && has('{', "\"nodes\""))
    return refused("a PyTorch execution trace", kMakeChakra);
  if (has('{', "\"model_type\""))
    return refused("a Hugging Face config.json", "give it to cnuas sim step --model");
  if (has('<', "<algo")) return refused("an MSCCL algorithm", kMakeChakra);
  if (has('<', "<system")) return refused("NCCL's topology XML", kOtherTopology);
  if (has('<', "<graphml")) return refused("a GraphML graph", kOtherTopology);
  if (has('<', "<platform")) return refused("a SimGrid platform", kOtherTopology);
  return std::nullopt;
}

}  // namespace

std::optional<ForeignFormat> foreign_format_of(std::string_view bytes) {
  std::string_view text = bytes.substr(0, kBytesLookedAt);
  if (text.starts_with("\x1F\x8B"))
    return ForeignFormat{Kind::kNotRead, "compressed with gzip", "unpack it first"};
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::vector<Line> lines = lines_of(text);
  if (lines.empty()) return std::nullopt;
  const std::string_view start = lines.front().front();
  const auto has_line = [&](std::string_view beginning) {
    return std::ranges::any_of(lines, [&](const Line& line) { return line.front().starts_with(beginning); });
  };

  if (start == "Nodes" && has_line("Tier"))
    return ForeignFormat{Kind::kNotRead, "an htsim fat tree", kOtherTopology};
  if (start == "Nodes" || start == "Connections")
    return ForeignFormat{Kind::kConnectionMatrix, "an htsim connection matrix", "give it with -w"};
  if (has_line("topology:") || has_line("npus_count:"))
    return ForeignFormat{Kind::kAstraTopology, "an ASTRA-sim topology", kGiveTopology};
  if (is_numbers(lines.front(), 3))
    return ForeignFormat{Kind::kHpccTopology, "an HPCC topology", kGiveTopology};
  if (is_numbers(lines.front(), 1) && lines.size() > 1 && is_numbers(lines[1], 6))
    return ForeignFormat{Kind::kNotRead, "an HPCC flow file",
                         "write its flows as an htsim connection matrix, or as a scenario"};
  if (start == "num_ranks")
    return ForeignFormat{Kind::kNotRead, "a GOAL schedule",
                         "it is not read, so give an AICB or Chakra trace"};
  if (has_line("switchguid=") || has_line("caguid="))
    return ForeignFormat{Kind::kNotRead, "the output of ibnetdiscover",
                         "make a lab file of it with cnuas lab import"};
  if (start.starts_with("SwitchName="))
    return ForeignFormat{Kind::kNotRead, "Slurm's topology.conf", kOtherTopology};
  if (start == "graph" || start == "digraph")
    return ForeignFormat{Kind::kNotRead, "a Graphviz or GML graph", kOtherTopology};
  return markup_format_of(start, text);
}

}  // namespace cnuas::predict
