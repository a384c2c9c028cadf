// Other tools' files: Chakra traces and htsim's matrices, which are then simulated; HPCC's and ASTRA-sim's
// topologies, which are then routed; and Hugging Face's config.json.
#include "predict/import/chakra_plan.h"
#include "predict/import/connection_matrix.h"
#include "predict/import/foreign_formats.h"
#include "predict/import/topologies.h"
#include "predict/step/models.h"
#include "predict/step/parameters.h"
#include "predict/step/step.h"
#include "predict/training/simulation.h"
#include "target.h"

namespace cnuas::fuzz {
namespace {

using namespace predict;
using Kind = ChakraNode::Kind;

constexpr std::uint32_t kGpus = 4;

const System& h100() {
  static const System kSystem = load_system("h100");
  return kSystem;
}

// A run that would be long is left out or cut short.
void simulate(Topology topology, Plan plan) {
  constexpr double kMostPackets = 2000;
  Experiment experiment{.topology = std::move(topology), .plan = std::move(plan)};
  experiment.network = network_of(h100(), experiment.topology);
  if (check_size(experiment.plan, experiment.topology, experiment.network) > kMostPackets) return;
  int windows_left = 200;
  const Result result =
      Simulation(experiment, {}).run(kNoTime, {.on_progress = [&](Nanos) { return windows_left-- > 0; }});
  CNUAS_CHECK((result.status == Result::Status::kStuck) != result.stuck_reason.empty());
}

ChakraRank sound_rank(NodeId rank) {
  return {"trace",
          rank,
          {{.id = 1, .name = "work", .kind = Kind::kCompute, .operations = 1000},
           {.id = 2,
            .kind = rank == 0 ? Kind::kSend : Kind::kReceive,
            .after = {1},
            .bytes = 64,
            .peer = 1 - rank},
           {.id = 3, .kind = Kind::kCollective, .after = {2}, .bytes = 4096, .group = "g"},
           {.id = 4, .kind = Kind::kHost, .after = {1, 3}, .duration = kMicrosecond}},
          {{"g", {0, 1}}}};
}

void read_chakra(std::string_view bytes) {
  const ChakraRank rank = parse_chakra(bytes, "trace", 0);
  Notes notes;
  simulate(build_cluster(h100(), kGpus).topology,
           plan_for_chakra({rank, sound_rank(1)}, kGpus, Roofline{1e3, 1e3}, notes));
}

void read_matrix(std::string_view text) {
  Notes notes;
  simulate(build_cluster(h100(), kGpus).topology, ConnectionMatrix(text, "matrix", notes).plan(kGpus));
}

// What a reader makes must also pass as one of SimAI's.
void route(const Topology& topology) {
  if (topology.nodes() > 64) return;
  CNUAS_CHECK(succeeds<InputError>([&] { parse_topology(render_topology(topology), "rendered"); }));
  Notes notes;
  simulate(topology,
           ConnectionMatrix("Nodes 2\nConnections 1\n0->1 start 0 size 9\n", "", notes).plan(topology.gpus));
}

void read_hpcc(std::string_view text) {
  Notes notes;
  route(parse_hpcc_topology(text, "topology", notes));
}

void read_astra(std::string_view text) { route(parse_astra_topology(std::string(text), "topology")); }

void read_config(std::string_view text) {
  std::vector<Setting> settings = step::parse_hugging_face_config(text, "config.json").settings;
  settings.push_back({"gpus", "1", "--gpus"});
  Notes notes;
  const step::Job job = step::read_job(settings, notes);
  const step::Room endless{1e300, 1};
  CNUAS_CHECK(predict_step(job, step::Kernels(h100(), job), endless, nullptr).time > 0);
}

void run(Input& input) {
  // '0' is a multiple of six, so that a seed's first digit picks its reader.
  const auto read = input.pick({read_chakra, read_matrix, read_hpcc, read_astra, read_config, read_chakra});
  const std::string_view text = input.rest_as_text();
  foreign_format_of(text);
  succeeds<InputError>([&] { read(text); });
}

constexpr char kMatrix[] =
    "Nodes 4\nConnections 3\nTriggers 2\n# a comment\n0->1 id 1 start 1000 size 5000 recv_done_trigger 1\n"
    "1->2 id 2 trigger 1 size 100 send_done_trigger 2 prio 3\n3->0 trigger 2 size 1\n"
    "trigger id 1 oneshot\ntrigger id 2 barrier count 1\n";
constexpr char kHpcc[] = "4 2 3\n0 2\n0 1 100Gbps 0.001ms 0\n2 3 25Gbps 1us 0.01\n0 2 400Gbps 1000ns 0\n";
constexpr char kAstra[] =
    "topology: [ FullyConnected , Ring , Switch ]\nnpus_count: [ 2 , 3 , 2 ]\nbandwidth: [ 400.0 , 50 , 25 "
    "]\n"
    "latency: [ 900.5 , 500 , 0 ]\n";
constexpr char kConfig[] = R"({ "model_type": "deepseek_v3" , "num_hidden_layers": 3 , "hidden_size": 256 ,
"num_attention_heads": 4 , "vocab_size": 1000 , "intermediate_size": 512 , "kv_lora_rank": 32 , "q_lora_rank": null ,
"qk_nope_head_dim": 16 , "qk_rope_head_dim": 8 , "v_head_dim": 16 , "n_routed_experts": 8 , "num_experts_per_tok": 2 ,
"n_group": 4 , "topk_group": 2 , "first_k_dense_replace": 1 , "n_shared_experts": 1 })";

}  // namespace

Target target() {
  const std::string trace = render_chakra(sound_rank(0));
  read_chakra(trace);
  read_matrix(kMatrix);
  read_hpcc(kHpcc);
  read_astra(kAstra);
  read_config(kConfig);
  return {run,
          {"0" + trace, std::string("1") + kMatrix, std::string("2") + kHpcc, std::string("3") + kAstra,
           std::string("4") + kConfig},
          {"multishot", "failure", "&a", "*a", "\"llama\"",
           "\"head_dim\":", "\"sliding_window\":", "\"num_key_value_heads\":"}};
}

}  // namespace cnuas::fuzz
