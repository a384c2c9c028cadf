// Other tools' workloads and topologies in a scenario.
#include <filesystem>

#include "base/crypto.h"
#include "base/text_file.h"
#include "predict/import/chakra_plan.h"
#include "predict/import/connection_matrix.h"
#include "predict/import/topologies.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {

void use_workload_file(const std::string& path, Draft& draft) {
  std::error_code absent;
  if (!std::filesystem::exists(path, absent) && std::filesystem::exists(chakra_path(path, 0), absent))
    throw InputError(
        "{0}: there is no such file, but a Chakra trace has that prefix; give it as --chakra {0}", path);
  const InputFile file = read_input(path, FileKind::kTrace, true);
  if (!file.foreign) return draft.use_trace(file, false);
  const auto matrix = std::make_shared<ConnectionMatrix>(file.text, path, draft.import_notes);
  draft.imported = {matrix->nodes(), [matrix](Draft& settled) {
                      return matrix->plan(settled.scenario.experiment.topology.gpus);
                    }};
  draft.scenario.identity += file.sha256;
  draft.scenario.title = std::filesystem::path(path).filename();
}

void use_chakra(const std::string& prefix, Draft& draft) {
  const auto ranks = std::make_shared<std::vector<ChakraRank>>();
  for (const std::string& path : chakra_paths(prefix)) {
    const std::string bytes = read_file(path, kMaxChakraBytes);
    try {
      ranks->push_back(parse_chakra(bytes, path, static_cast<NodeId>(ranks->size())));
    } catch (const InputError&) {
      // A trace may quote another format, so only one that cannot be read is looked at.
      const auto foreign = foreign_format_of(bytes);
      if (!foreign) throw;
      throw InputError("{}: is {}, not a Chakra trace; {}", path, foreign->name, foreign->advice);
    }
    draft.scenario.identity += sha256(bytes);
  }
  const auto lower = [ranks](Draft& settled) {
    Scenario& scenario = settled.scenario;
    if (settled.gpus > ranks->size())
      throw InputError(
          "{}: --gpus is {}, but the trace has files for {} ranks; add the others, or leave --gpus out",
          ranks->back().file, *settled.gpus, ranks->size());
    const System& system = scenario.system.value();
    const Roofline roofline{system.gpu.bf16_flops * system.compute.bf16_efficiency / kSecond,
                            system.gpu.memory_bandwidth * system.compute.memory_efficiency / kSecond};
    return plan_for_chakra(*ranks, scenario.experiment.topology.gpus,
                           settled.system ? std::optional(roofline) : std::nullopt, scenario.notes);
  };
  draft.imported = {static_cast<std::uint32_t>(ranks->size()), lower};
  draft.scenario.title = std::filesystem::path(prefix).filename();
}

Topology read_topology(const std::string& path, Notes& notes) {
  const InputFile file = read_input(path, FileKind::kTopology, true);
  if (!file.foreign) return parse_topology(file.text, path);
  return file.foreign == ForeignFormat::Kind::kHpccTopology ? parse_hpcc_topology(file.text, path, notes)
                                                            : parse_astra_topology(file.text, path);
}

}  // namespace cnuas::predict
