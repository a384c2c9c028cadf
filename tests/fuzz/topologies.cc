// Topologies: SimAI's, which are then routed and simulated, and ibnetdiscover's, which become lab files.
#include "lab/plan/ibnetdiscover.h"
#include "small_experiment.h"

namespace cnuas::fuzz {
namespace {

using namespace predict;

void read_simai(std::string_view text) {
  static const SmallExperiment kSound;
  Topology topology;
  if (!succeeds<InputError>([&] { topology = parse_topology(text, "topology"); })) return;
  SmallExperiment experiment = kSound;
  experiment.topology = render_topology(topology);
  CNUAS_CHECK(render_topology(parse_topology(experiment.topology, "the rendered topology")) ==
              experiment.topology);
  experiment.run();
}

// The importer reads its own lab file back, and the only fair reason to refuse that is a limit.
void read_ibnetdiscover(std::string_view text) {
  try {
    lab::import_ibnetdiscover(text, "fabric");
  } catch (const InputError& refusal) {
    const std::string_view words = refusal.what();
    if (words.starts_with("fabric") || words.find("limit") != std::string_view::npos) return;
    throw;
  }
}

void run(Input& input) {
  const auto read = input.pick({read_simai, read_ibnetdiscover});
  read(input.rest_as_text());
}

// These two are invented.
constexpr char kRecords[] = R"(# Topology file
switchguid=0x1(1)
Switch 8 "S-01" # "MF0;East:XY100/L02/U1" enhanced port 0 lid 1 lmc 0
[1][ext 6] "H-10"[1](11) # "gpu1.example.org mlx5_10" lid 5 4xEDR
[2] "H-30"[1](31) # "Acme Adapter" lid 7 4xEDR
[8] "S-02"[3] # "Acme #2" lid 2 4xEDR

Switch 4 "S-02" # "Acme #2" base port 0 lid 2 lmc 0
[3] "S-01"[8] # "MF0;East:XY100/L02/U1" lid 1 4xEDR
[4] "R-50"[1](51) # "gateway" lid 9 4xEDR

Ca 1 "H-10" # "gpu1.example.org mlx5_10"
[1](11) "S-01"[1][ext 6] # lid 5 lmc 0 "MF0;East:XY100/L02/U1" lid 1 4xEDR
Ca 2 "H-30" # "Acme Adapter"
Rt 1 "R-50" # "gateway"
)";
constexpr char kPorts[] = R"(SW 1 1 0x01 4x EDR - CA 5 1 0x11 ( 'leaf' - 'gpu1 mlx5_0' )
SW 1 2 0x01 4x EDR - SW 2 1 0x02 ( 'leaf' - 'spine' )
SW 1 3 0x01 4x ??? 'leaf'
CA 5 1 0x11 4x EDR - SW 1 1 0x01 ( 'gpu1 mlx5_0' - 'leaf' )
)";

}  // namespace

Target target() {
  for (const char* seed : {kRecords, kPorts}) lab::import_ibnetdiscover(seed, "a seed");
  const std::string star = "3 1 0 1 2 A100\n2\n0 2 100Gbps 0.0005ms 0\n1 2 25Mb/s 1us 0.01\n";
  return {
      run,
      {"0" + SmallExperiment().topology, "0" + star, std::string("1") + kRecords, std::string("1") + kPorts},
      {"1bps", "1Tbps", "1ns", "1s", "RT", "Chassis"}};
}

}  // namespace cnuas::fuzz
