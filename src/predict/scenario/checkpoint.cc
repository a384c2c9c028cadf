#include "predict/scenario/checkpoint.h"

#include "base/crypto.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/text_file.h"

namespace cnuas::predict {
namespace {

constexpr std::string_view kFormat = "cnuas-checkpoint ";
constexpr std::size_t kMaxCheckpointBytes = std::size_t{4} << 30;

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

}  // namespace

std::string make_checkpoint(const Scenario& scenario, Simulation& simulation) {
  Archive archive;
  simulation.archive(archive);
  return fmt::format("{}{}\n{}\n{}\n{}", kFormat, scenario.experiment.checkpoint_version(),
                     sha256(scenario.identity), sha256(archive.bytes()), archive.bytes());
}

Checkpoint read_checkpoint(const std::string& path) {
  const std::string bytes = read_file(path, kMaxCheckpointBytes);
  std::string_view rest = bytes;
  if (!rest.starts_with(kFormat))
    throw InputError("{}: is not a checkpoint; make one with --checkpoint", path);
  const std::string_view version = take_line(rest).substr(kFormat.size());
  if (version != "1" && version != "2")
    throw InputError("{}: has format version {}, and this Cnuas reads 1 and 2; use a newer one", path,
                     quote_word(version));
  const std::string_view identity = take_line(rest);
  if (const std::string_view digest = take_line(rest); digest != sha256(rest))
    throw InputError("{}: is damaged or cut short; use another copy, or run again from the start", path);
  return {path, version == "1" ? 1 : 2, std::string(identity), std::string(rest)};
}

void restore_checkpoint(Checkpoint checkpoint, const Scenario& scenario, Simulation& simulation) {
  const bool same_inputs =
      checkpoint.identity == sha256(scenario.identity) ||
      (!scenario.other_identity.empty() && checkpoint.identity == sha256(scenario.other_identity));
  if (!same_inputs || checkpoint.version != scenario.experiment.checkpoint_version())
    throw InputError("{}: was made from other inputs or settings; only the duration may differ when resuming",
                     checkpoint.path);
  Archive archive{std::move(checkpoint.state)};
  simulation.archive(archive);
}

}  // namespace cnuas::predict
