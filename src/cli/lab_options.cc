#include "cli/lab_options.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::cli {
namespace {

const std::vector<Option> kLabOptions{
    {.names = "--link-layer", .help = "What the adapters speak", .value_name = "roce|ib"},
    {.names = "--network",
     .help = "Whether blades share this machine's loopback, or each have a network on the emulated wire",
     .value_name = "loopback|namespace"},
    {"--no-sm", "Leave InfiniBand to a subnet manager of your own, such as OpenSM", Option::Kind::kFlag},
    {.names = "--blades", .help = "Bring up only these blades", .value_name = "a0,b0"},
    {.names = "LAB", .help = "A lab file; without one, two racks of eight blades"},
};

template <typename Enum>
std::optional<Enum> read_choice(const Arguments& arguments, const std::string& name,
                                const std::vector<std::string_view>& words) {
  const std::optional<std::string> text = arguments.text(name);
  if (!text) return std::nullopt;
  const auto found = std::find(words.begin(), words.end(), *text);
  if (found == words.end())
    throw InputError("{} is {}; {}", name, quote_word(*text), suggest_spelling(*text, words));
  return static_cast<Enum>(found - words.begin());
}

}  // namespace

std::vector<Option> lab_options_and(const std::vector<Option>& more) {
  std::vector<Option> all = kLabOptions;
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

lab::LabOptions read_lab_options(const Arguments& arguments) {
  lab::LabOptions options{
      .file = arguments.text("LAB"),
      .link_layer = read_choice<rdma::LinkLayer>(arguments, "--link-layer", lab::kLinkLayerNames),
      .network = read_choice<lab::Network>(arguments, "--network", lab::kNetworkNames),
      .no_subnet_manager = arguments.has("--no-sm")};
  if (std::optional<std::string> blades = arguments.text("--blades")) {
    std::replace(blades->begin(), blades->end(), ',', ' ');
    std::istringstream names(*blades);
    for (std::string name; names >> name;) options.blades.push_back(name);
    if (options.blades.empty()) throw InputError("--blades names no blade; write it as in --blades a0,b0");
  }
  return options;
}

std::vector<std::string> repeat_lab_options(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Option& option : kLabOptions) {
    if (!arguments.has(option.names)) continue;
    words.push_back(option.names.starts_with("--") ? option.names : "--");
    if (option.kind != Option::Kind::kFlag) words.push_back(arguments.list(option.names).back());
  }
  return words;
}

}  // namespace cnuas::cli
