#include "cli/kit/lab_options.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::cli {
namespace {

const std::vector<Option> kLabOptions{
    {.names = "--link-layer", .help = "RoCEv2 or InfiniBand", .value_name = "roce|ib"},
    {.names = "--network",
     .help = "Whether blades share this machine's loopback, or each have a network on the emulated wire",
     .value_name = "loopback|namespace"},
    {"--no-sm", "Leave InfiniBand to a subnet manager of your own, such as OpenSM", Option::Kind::kFlag},
    {.names = "--mode",
     .help = "What blades are; BLADE=MODE sets one, as in guest,b0=soft-roce",
     .value_name = "host|guest|soft-roce"},
    {.names = "--kernel",
     .help = "For guests: a ROOT/boot/vmlinuz-RELEASE of your own",
     .value_name = "FILE"},
    {.names = "--disk",
     .help = "For guests: an ext4 image to use in place of this machine's files",
     .value_name = "FILE"},
    {"--manage", "Give each rack a power shelf, and each blade, switch and rack a BMC", Option::Kind::kFlag},
    {.names = "--peer-path",
     .help = "Whether a rack's accelerators share memory, or send every frame through the CnuasLink switch",
     .value_name = "fast|switched"},
    {.names = "--shelf", .help = "What runs the power shelves' firmware", .value_name = "qemu|renode"},
    {.names = "--bmc",
     .help = "What BMCs run on: host, ast2600, or an AST2600 with your flash image",
     .value_name = "a0=ast2600,a=FILE"},
    {.names = "--blades", .help = "Bring up only these blades", .value_name = "a0-a3,b0"},
    {.names = "LAB", .help = "A lab file; without one, two racks of eight blades"},
};

template <typename Enum>
Enum choose(const std::string& name, const std::string& text, const std::vector<std::string_view>& words) {
  const auto found = std::find(words.begin(), words.end(), text);
  if (found == words.end())
    throw InputError("{} is {}; {}", name, quote_word(text), suggest_spelling(text, words));
  return static_cast<Enum>(found - words.begin());
}

template <typename Enum>
std::optional<Enum> read_choice(const Arguments& arguments, const std::string& name,
                                const std::vector<std::string_view>& words) {
  const std::optional<std::string> text = arguments.text(name);
  return text ? std::optional(choose<Enum>(name, *text, words)) : std::nullopt;
}

void read_modes(const std::string& list, lab::LabOptions& options) {
  std::istringstream items(list);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const std::size_t equals = item.find('=');
    const auto mode = choose<lab::BladeMode>("--mode", item.substr(equals + 1), lab::kModeNames);
    if (equals == std::string::npos) {
      options.mode = mode;
    } else {
      options.blade_modes.emplace_back(item.substr(0, equals), mode);
    }
  }
}

lab::ManageOptions read_manage_options(const Arguments& arguments) {
  lab::ManageOptions options{
      .enabled = arguments.has("--manage"),
      .shelf = read_choice<lab::ShelfEmulator>(arguments, "--shelf", lab::kShelfEmulatorNames),
      .only_some_blades = arguments.has("--blades")};
  std::istringstream items(arguments.text("--bmc").value_or(""));
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos)
      throw InputError("--bmc has {}; name the BMC, as in --bmc a0=ast2600", quote_word(item));
    options.machines.emplace_back(item.substr(0, equals), item.substr(equals + 1));
  }
  return options;
}

std::optional<std::string> read_file_name(const Arguments& arguments, const std::string& name) {
  const std::optional<std::string> file = arguments.text(name);
  if (!file) return std::nullopt;
  if (!std::filesystem::is_regular_file(*file))
    throw InputError("{} is {}, which is not a file", name, quote_word(*file));
  return std::filesystem::absolute(*file);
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
      .no_subnet_manager = arguments.has("--no-sm"),
      .kernel = read_file_name(arguments, "--kernel"),
      .disk = read_file_name(arguments, "--disk")};
  options.peer_path = read_choice<lab::PeerPath>(arguments, "--peer-path", lab::kPeerPathNames);
  options.manage = read_manage_options(arguments);
  read_modes(arguments.text("--mode").value_or(""), options);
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
