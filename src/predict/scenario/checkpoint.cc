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

[[noreturn]] void refuse_as_damaged(const std::string& path) {
  throw InputError("{}: is damaged or cut short; use another copy, or run again from the start", path);
}

std::string_view take_field(std::string_view& text, std::string_view name, const std::string& path) {
  const std::string_view line = take_line(text);
  if (!line.starts_with(std::string(name) + ' ')) refuse_as_damaged(path);
  return line.substr(name.size() + 1);
}

Fidelity unnamed_fidelity_of(const Scenario& scenario) {
  return scenario.experiment.network.nccl ? Fidelity::kNccl : Fidelity::kSimai;
}

}  // namespace

std::string make_checkpoint(const Scenario& scenario, Simulation& simulation) {
  Archive archive;
  simulation.archive(archive);
  const std::string rest = fmt::format("unnamed_fidelity {}\ntime_ns {}\nstate_revision {}\n{}",
                                       unnamed_fidelity_of(scenario) == Fidelity::kNccl ? "nccl" : "simai",
                                       simulation.now(), kStateRevision, archive.bytes());
  return fmt::format("{}2\n{}\n{}\n{}", kFormat, sha256(scenario.identity), sha256(rest), rest);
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
  Checkpoint checkpoint{path, std::string(take_line(rest))};
  if (const std::string_view digest = take_line(rest); digest != sha256(rest)) refuse_as_damaged(path);
  if (version == "1") {
    Archive{std::string(rest)}(checkpoint.time);
    return checkpoint;
  }
  if (take_field(rest, "unnamed_fidelity", path) == "nccl") checkpoint.unnamed_fidelity = Fidelity::kNccl;
  const auto time = parse_whole_number(take_field(rest, "time_ns", path));
  if (!time) refuse_as_damaged(path);
  checkpoint.time = *time;
  if (parse_whole_number(take_field(rest, "state_revision", path)) == kStateRevision) checkpoint.state = rest;
  return checkpoint;
}

void restore_checkpoint(Checkpoint checkpoint, const Scenario& scenario, Simulation& simulation) {
  const bool same_inputs =
      checkpoint.identity == sha256(scenario.identity) ||
      (!scenario.other_identity.empty() && checkpoint.identity == sha256(scenario.other_identity));
  if (!same_inputs || checkpoint.unnamed_fidelity != unnamed_fidelity_of(scenario))
    throw InputError("{}: was made from other inputs or settings; only the duration may differ when resuming",
                     checkpoint.path);
  if (!checkpoint.state) return;
  Archive archive{std::move(*checkpoint.state)};
  simulation.archive(archive);
}

}  // namespace cnuas::predict
