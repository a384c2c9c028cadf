// AICB traces and SimAI.conf: read, and then lowered and simulated on a tiny fabric.
#include "small_experiment.h"

namespace cnuas::fuzz {
namespace {

using namespace predict;

void check_round_trip(std::string_view text, bool strict) {
  Notes notes;
  Trace trace;
  if (!succeeds<InputError>([&] { trace = parse_trace(text, "trace", strict, notes); })) return;
  const std::string rendered = render_trace(trace);
  CNUAS_CHECK(render_trace(parse_trace(rendered, "the rendered trace", true, notes)) == rendered);
}

void run(Input& input) {
  static const SmallExperiment kSound;
  SmallExperiment experiment = kSound;
  const std::uint8_t selector = input.byte();
  const auto chosen = [&](int bit) { return (selector >> bit & 1) != 0; };
  if (chosen(0)) {
    experiment.conf = input.rest_as_text();
  } else {
    experiment.trace = input.rest_as_text();
    experiment.options = {
        chosen(1) ? Fidelity::kMegatron : Fidelity::kSimai,
        chosen(1) && chosen(2) ? PipelineSchedule::kOneForwardOneBackward : PipelineSchedule::kGpipe,
        chosen(3),
        chosen(4),
        chosen(5),
        chosen(6)};
    if (chosen(1) && chosen(7))
      experiment.options.routing = ExpertRouting{.experts = 4, .topk = 2, .tokens = 8};
    check_round_trip(experiment.trace, chosen(7));
  }
  experiment.run();
}

}  // namespace

Target target() {
  const SmallExperiment sound;
  CNUAS_CHECK(sound.run());
  const std::string model =
      "HYBRID_TRANSFORMER model_parallel_NPU_group: 2 ep: 1 pp: 2 vpp: 1 ga: 2 all_gpus: 4 checkpoints: 0 "
      "pp_comm: 4096\n"
      "5\ngrad_param_comm -1 0 NONE 0 0 NONE 0 0 REDUCESCATTER 8192 100\n"
      "embedding_layer -1 5 ALLREDUCE 4096 5 NONE 0 5 NONE 0 100\n"
      "mlp_row -1 5 ALLTOALL_EP 4096 5 ALLGATHER 4096 5 ALLREDUCE_DP_EP 4096 100\n"
      "embedding_layer -1 5 ALLREDUCE 4096 5 NONE 0 5 NONE 0 100\n"
      "mlp_row -1 5 ALLTOALL_EP 4096 5 ALLGATHER 4096 5 ALLREDUCE_DP_EP 4096 100\n";
  const std::string congested =
      "PACKET_PAYLOAD_SIZE 1000\nBUFFER_SIZE 1\nL2_ACK_INTERVAL 1\nHAS_WIN 1\nVAR_WIN 1\nCC_MODE 1\nRP_TIMER "
      "1\n"
      "ALPHA_RESUME_INTERVAL 1\nRATE_DECREASE_INTERVAL 1\nEWMA_GAIN 0.5\nRATE_AI 200Mb/s\nRATE_HAI "
      "1Gb/s\nMIN_RATE 1Mb/s\n"
      "KMIN_MAP 2 100000000000 0 400000000000 0\nKMAX_MAP 2 100000000000 1 400000000000 1\nPMAX_MAP 2 "
      "100000000000 1 400000000000 1\n"
      "ERROR_RATE_PER_LINK 0\nLINK_DOWN 1 0 4\nFLOW_FILE flows.txt\n# a comment\n";
  SmallExperiment marked = sound;
  marked.conf = congested;
  CNUAS_CHECK(marked.run());
  Target made{
      run,
      {"0" + sound.trace, "0" + model, "2" + model, "\xB6" + model, "1" + sound.conf, "1" + congested},
      {"MICRO", "BROADCAST", "attention_column", "grad_gather", "optimizer1", "cross_entropy1"}};
  for (const std::string_view key : SimaiConf::keys()) made.words.emplace_back(key);
  return made;
}

}  // namespace cnuas::fuzz
