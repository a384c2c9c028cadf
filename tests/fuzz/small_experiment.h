#pragma once

#include "predict/network/fabric_design.h"
#include "predict/network/simai_conf.h"
#include "predict/training/lowering.h"
#include "predict/training/simulation.h"
#include "target.h"

namespace cnuas::fuzz {

// SimAI's three files, all sound and tiny. A fuzz program replaces one of them.
struct SmallExperiment {
  std::string trace =
      "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 1\n"
      "1\nlayer -1 10 ALLREDUCE 4096 10 NONE 0 10 ALLTOALL 40000 100\n";
  std::string topology = predict::render_topology(predict::build_topology(
      {.gpus = 4, .gpus_per_server = 2, .nics_per_asw = 1, .psws = 2, .uplink_rate = 100 * predict::kGbps},
      "the seed"));
  std::string conf =
      "PACKET_PAYLOAD_SIZE 4000\nBUFFER_SIZE 32\nL2_ACK_INTERVAL 1\nRP_TIMER 300\nEWMA_GAIN 0.00390625\n"
      "RATE_AI 200Mb/s\nRATE_HAI 1Gbps\nENABLE_QCN 0\n";
  predict::LoweringOptions options{.fidelity = predict::Fidelity::kMegatron};

  // As `cnuas sim` does, but a run that would be long is left out or cut short. False if it is refused.
  bool run() const {
    using namespace predict;
    constexpr std::uint32_t kMostNodes = 64;
    constexpr double kMostPackets = 2000;
    return succeeds<InputError>([&] {
      Notes notes;
      LoweringCounts counts;
      Experiment experiment{parse_topology(topology, "topology")};
      if (experiment.topology.nodes() > kMostNodes) return;
      experiment.network = SimaiConf(conf, "conf").settings_for(experiment.topology);
      Transport& transport = experiment.network.transports.front();
      experiment.plan = lower_trace(parse_trace(trace, "trace", false, notes), experiment.topology, transport,
                                    options, counts, notes);
      transport.sent_by_size = options.fidelity == Fidelity::kSimai;
      if (check_size(experiment.plan, experiment.topology, experiment.network) > kMostPackets) return;
      int windows_left = 200;
      const Result result =
          Simulation(experiment, {}).run(kNoTime, {.on_progress = [&](Nanos) { return windows_left-- > 0; }});
      CNUAS_CHECK(result.end >= 0 &&
                  (result.status == Result::Status::kStuck) != result.stuck_reason.empty());
    });
  }
};

}  // namespace cnuas::fuzz
