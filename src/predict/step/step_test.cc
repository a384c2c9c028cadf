#include "predict/step/step.h"

#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "predict/step/models.h"
#include "predict/step/parameters.h"
#include "predict/step/pipeline.h"
#include "predict/step/placement.h"

namespace cnuas::predict::step {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Room kRoom{80.0 * (1 << 30), 8};
const std::string kSmall = "layers 8 hidden 4096 vocabulary 8 ";

// "layers 8 hidden 4096"
Job job_of(const std::string& text) {
  std::vector<Setting> settings;
  std::istringstream words(text);
  for (std::string name, value; words >> name >> value;) settings.push_back({name, value, "--" + name});
  Notes notes;
  return read_job(settings, notes);
}

// On links that all carry so many bytes a nanosecond, and with no latency.
StepPrediction predict(const std::string& text, double rate = 100) {
  static const System kSystem = load_system("h100");
  const Job job = job_of(text);
  return predict_step(job, Kernels(kSystem, job), kRoom,
                      [&](const Transfer& transfer) { return static_cast<double>(transfer.bytes) / rate; });
}

template <typename Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no refusal";
}

TEST(Model, PresetsHaveTheirPublishedSizes) {
  EXPECT_NEAR(parameters_of(job_of("model llama3-8b gpus 1").model), 8.03e9, 0.01e9);
  EXPECT_NEAR(parameters_of(job_of("model llama3-70b gpus 1").model), 70.55e9, 0.01e9);
  EXPECT_NEAR(parameters_of(job_of("model llama3-405b gpus 1").model), 405.85e9, 0.01e9);
  const Transformer deepseek = job_of("model deepseek-v3 gpus 1").model;
  EXPECT_NEAR(parameters_of(deepseek), 671e9, 0.1e9);
  EXPECT_NEAR(operations_per_token(deepseek, 1) / 6, 37e9, 0.5e9);
}

TEST(Model, CountsOperationsAsMegatronsTableDoes) {
  const double hidden = 12288;
  const double expected = 72 * 96 * hidden * hidden * (1 + 4096 / (6 * hidden) + 131072 / (12 * 96 * hidden));
  EXPECT_NEAR(operations_per_token(job_of("layers 96 hidden 12288 vocabulary 131072 gpus 1").model, 4096),
              expected, 1);
}

TEST(Model, TiedEmbeddingsCountOnce) {
  EXPECT_EQ(parameters_of(job_of(kSmall + "gpus 1").model) -
                parameters_of(job_of(kSmall + "gpus 1 tied-embeddings true").model),
            8 * 4096);
}

TEST(Pipeline, ShortensTheStagesThatHaveTheHeadAndTheEmbedding) {
  const auto split = [](const std::string& text) {
    const Job job = job_of("hidden 128 gpus 4 pp 4 interleave 1 " + text);
    return layers_by_chunk(job.model, job.layout);
  };
  EXPECT_THAT(split("layers 8"), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(split("layers 7"), ElementsAre(2, 2, 2, 1));
  EXPECT_THAT(split("layers 6"), ElementsAre(1, 2, 2, 1));
  EXPECT_THAT(split("layers 6 stage-layers 0,3,2,1"), ElementsAre(0, 3, 2, 1));
}

TEST(Pipeline, InterleavesInMegatronsOrder) {
  const Job job = job_of(kSmall + "gpus 2 pp 2 interleave 2 global-batch 4");
  const Pipeline pipeline(job.model, job.layout);
  std::string order;
  for (std::int64_t index = 0; index < pipeline.passes_per_stage(); ++index) {
    const Pass pass = pipeline.pass(1, index);
    order += fmt::format("{}{}.{} ", pass.forward ? 'F' : 'B', pass.chunk, pass.micro_batch);
  }
  EXPECT_EQ(order, "F1.0 F1.1 F3.0 B3.0 F3.1 B3.1 F1.2 B1.0 F1.3 B1.1 F3.2 B3.2 F3.3 B3.3 B1.2 B1.3 ");
}

TEST(Step, TheBubbleIsTheStagesLessOneOverTheChunksThatAStageRuns) {
  for (const int interleave : {1, 2}) {
    const auto step = predict(
        fmt::format("{}gpus 4 pp 4 global-batch 12 tflops 500 interleave {}", kSmall, interleave), 1e12);
    EXPECT_NEAR(step.spent.pp / step.spent.compute, 3.0 / (12 * interleave), 1e-3);
  }
}

TEST(Step, APlainPipelineCostsItsBubbleAndItsSendsAndSlowsNoKernel) {
  const std::string text = kSmall + "gpus 2 pp 2 global-batch 1000 ";
  const auto unhindered = predict(text + "interleave 1", 1e12);
  EXPECT_NEAR(unhindered.spent.pp / unhindered.spent.compute, 1.0 / 1000, 0.002);
  // Each micro-batch has one send from each stage.
  const double sends = 1000 * 4096.0 * 4096 * 2 / 10;
  EXPECT_NEAR(predict(text + "interleave 1", 10).time - unhindered.time, sends, sends / 50);
}

TEST(Step, AnInterleavedPipelineWaitsOnlyForItsForwardSends) {
  const std::string text = kSmall + "gpus 2 pp 2 global-batch 1000 interleave 2 tflops 500";
  const auto unhindered = predict(text, 1e12);
  const double sends = 2 * 1000 * 4096.0 * 4096 * 2 / 10;
  EXPECT_NEAR(predict(text, 10).time - unhindered.time, sends, sends / 20);
}

TEST(Step, APipelineIsInterleavedUnlessItsSendsCostMoreThanItsBubble) {
  const std::string text = kSmall + "gpus 2 pp 2 global-batch 16 ";
  EXPECT_LT(predict(text).time, predict(text + "interleave 1").time);
  EXPECT_EQ(predict(text, 1).layout.interleave, 1);
}

TEST(Step, ALargerJobIsLikelierToWaitForAStraggler) {
  const auto share = [](const std::string& layout) {
    const Spent spent = predict(kSmall + layout).spent;
    return spent.stragglers / spent.compute;
  };
  const System::Compute compute = load_system("h100").compute;
  EXPECT_NEAR(share("gpus 1"), compute.straggler_share * compute.straggler_cost, 1e-9);
  EXPECT_NEAR(share("gpus 16384"), compute.straggler_cost, 1e-4);
  EXPECT_NEAR(share("gpus 512 pp 2 interleave 2"), share("gpus 512"), 1e-9);
}

TEST(Placement, UsesAsManyGpusOfADomainAsKeepTheGroupsWhole) {
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .ep = 64}, 72), 64);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .tp = 8}, 72), 72);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .tp = 16}, 72), 64);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .tp = 2, .ep = 8}, 72), 64);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .tp = 8, .cp = 4}, 72), 64);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 256, .ep = 256}, 72), 64);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 288, .ep = 144}, 72), 72);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 64, .tp = 16}, 72), 72);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 24, .tp = 3}, 8), 6);
  EXPECT_EQ(gpus_used_per_domain({.gpus = 22, .ep = 11}, 8), 8);
  EXPECT_THAT(straddling_groups({.gpus = 256, .tp = 2, .ep = 8}, 72), ElementsAre());
  EXPECT_THAT(straddling_groups({.gpus = 256, .tp = 2, .ep = 8, .gpus_per_domain = 72}, 72),
              ElementsAre("EP"));
}

TEST(Step, AFlatRateOnOneGpuIsTheOperationsOverThatRate) {
  const std::string text = kSmall + "gpus 1 global-batch 3 tflops 400";
  EXPECT_NEAR(predict(text).time, 3 * 4096 * operations_per_token(job_of(text).model, 4096) / 400e3, 1);
}

TEST(Step, WithoutOverlapEveryWeightAndGradientIsWaitedFor) {
  const std::string text = kSmall + "gpus 8 tflops 400 global-batch 16 ";
  const double weights = parameters_of(job_of(text).model);
  EXPECT_NEAR(predict(text + "dp-overlap false").spent.dp, weights * (2 + 4) / 100, 100);
  EXPECT_NEAR(predict(text + "dp-overlap false fsdp true").spent.dp, 2 * weights * (2 + 2 + 4) / 100, 100);
  // Only the first layer's weights and the last one's gradients have nothing to hide behind.
  EXPECT_NEAR(predict(text, 1000).spent.dp, weights / 8 * (2 + 4) / 1000, 1000);
}

TEST(Step, OverlapHidesTensorParallelismButForItsLastPiece) {
  const std::string text = kSmall + "gpus 4 tp 4 tflops 100 ";
  const double each = 4096.0 * 4096 * 2 / 1000;
  // The embedding's two, and one each way for the head, have no product to hide behind.
  const double ends = 5 * each;
  EXPECT_NEAR(predict(text + "tp-overlap false", 1000).spent.tp, 8 * 6 * each + ends, each / 2);
  EXPECT_NEAR(predict(text, 1000).spent.tp, 8 * 2 * each / 4 + ends, each / 2);
}

TEST(Step, ContextParallelismSharesTheWorkAndSendsOnlyKeysAndValues) {
  const std::string text = kSmall + "kv-heads 8 sequence 16384 tflops 400 ";
  const auto whole = predict(text + "gpus 1");
  const auto split = predict(text + "gpus 4 cp 4");
  EXPECT_NEAR(split.spent.compute, whole.spent.compute / 4, 1);
  EXPECT_NEAR(split.memory.activations, whole.memory.activations / 4, 1);
  EXPECT_TRUE(split.transfers.contains({"CP", Pattern::kAllGather, 4, 1, 16384 * 2 * 8 * 128 * 2}));
  EXPECT_GT(predict(text + "gpus 4 cp 4", 1).spent.cp, 100 * split.spent.cp);
}

TEST(Step, FullRecomputationCostsAThirdAndKeepsALayersInput) {
  const auto plain = predict(kSmall + "gpus 1 tflops 400");
  const auto redone = predict(kSmall + "gpus 1 tflops 400 recompute full");
  EXPECT_NEAR(redone.time / plain.time, 4.0 / 3, 1e-3);
  // Korthikanti et al. count 34 bytes for each token and hidden unit, of which 2 are dropout's masks.
  const double unit = 4096.0 * 4096;
  EXPECT_NEAR(plain.memory.activations / unit, 8 * 32 + 4, 0.1);
  EXPECT_NEAR(redone.memory.activations / unit, 7 * 2 + 32 + 2, 0.1);
}

TEST(Step, AWeightTakesSixBytesAndItsShareOfTwelveUnlessSharded) {
  const double weights = parameters_of(job_of(kSmall + "gpus 1").model);
  const auto held = [&](const std::string& more) {
    const Memory memory = predict(kSmall + more).memory;
    return (memory.weights + memory.gradients + memory.optimizer) / weights;
  };
  EXPECT_NEAR(held("gpus 1"), 18, 1e-6);
  EXPECT_NEAR(held("gpus 12"), 7, 1e-6);
  EXPECT_NEAR(held("gpus 12 fsdp true"), 18.0 / 12 + 6 * 2.0 / 8, 1e-3);
}

TEST(Step, DeepEpSendsATokenOnceToEachOfItsServers) {
  const Transformer model = job_of("model deepseek-v3 gpus 1").model;
  EXPECT_DOUBLE_EQ(places_reached(model, 1), 1);
  EXPECT_DOUBLE_EQ(places_reached(model, 8), 4);
  EXPECT_DOUBLE_EQ(places_reached(model, 256), 8);
  EXPECT_DOUBLE_EQ(places_reached(job_of(kSmall + "gpus 1 experts 4 topk 2").model, 2), 2 * (1 - 1.0 / 6));
  const auto step = predict("model deepseek-v3 layers 4 gpus 64 ep 64");
  EXPECT_TRUE(step.transfers.contains({"dispatch", Pattern::kAllToAll, 8, 8, 4096 * 4 * (7168 + 224)}));
  EXPECT_TRUE(step.transfers.contains({"combine", Pattern::kAllToAll, 8, 8, 4096 * 4 * 7168 * 2}));
}

TEST(Kernels, AProductIsSlowedByAnEmptyWaveAndByMemory) {
  const Kernels kernels(load_system("h100"), {});
  const auto tflops = [&](double rows, double outputs, double inputs,
                          Precision precision = Precision::kBf16) {
    return 2 * rows * outputs * inputs /
           kernels.linear({.rows = rows, .outputs = outputs, .inputs = inputs}, precision).forward / 1e3;
  };
  EXPECT_NEAR(tflops(8192, 8192, 8192), 715, 25);
  EXPECT_LT(tflops(128 * 133, 128, 1 << 14), 0.8 * tflops(128 * 12, 128 * 11, 1 << 14));
  EXPECT_LT(tflops(16, 8192, 8192), 16 * 3.35);
  EXPECT_NEAR(tflops(8192, 8192, 8192, Precision::kFp8) / tflops(8192, 8192, 8192), 1.5, 0.2);
}

// Whatever is asked, it runs to its end, or what the refusal offers does.
TEST(Layouts, EachRunsOrIsRefusedWithOnesThatDo) {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<std::string> words) { return words[random() % words.size()]; };
  int refused = 0;
  constexpr int kTries = 120;
  for (int count = 0; count < kTries; ++count) {
    const std::string text = fmt::format(
        "layers {} hidden {} gpus {} tp {} pp {} global-batch {} {} {} ", pick({"5", "12", "30"}),
        pick({"1024", "8192"}), pick({"12", "24", "48"}), pick({"1", "2", "4"}), pick({"1", "2", "3", "6"}),
        pick({"24", "120", "168"}), pick({"", "", "fsdp true", "cp 2", "interleave 2", "dp-overlap false"}),
        pick({"", "", "experts 4 ep 2"}));
    const std::string refusal = refusal_of([&] {
      const auto step = predict(text);
      EXPECT_NEAR(step.spent.total() + step.optimizer, step.time, 1) << text;
      EXPECT_LE(step.memory.total(), kRoom.memory_bytes) << text;
    });
    if (refusal == "no refusal") continue;
    ++refused;
    ASSERT_THAT(refusal, HasSubstr("\n  --")) << text;
    std::istringstream lines(refusal.substr(refusal.find('\n') + 1));
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t flag = line.find("--fsdp"); flag != std::string::npos)
        line.insert(flag + 6, " true");
      for (std::size_t dashes = 0; (dashes = line.find("--")) != std::string::npos;) line.erase(dashes, 2);
      EXPECT_EQ(refusal_of([&] { predict(text + line); }), "no refusal") << text << line;
    }
  }
  EXPECT_GT(refused, 10);
  EXPECT_LT(refused, kTries - 30);
}

TEST(Layouts, AnInterleavedPipelineEndsForAnyCountOfMicroBatches) {
  for (int batch = 4; batch < 24; ++batch) {
    const auto step =
        predict(fmt::format("{}gpus 4 pp 4 interleave 2 tflops 500 global-batch {}", kSmall, batch), 1e12);
    EXPECT_NEAR(step.spent.pp / step.spent.compute, 3.0 / (2 * batch), 0.01) << batch;
  }
}

TEST(HuggingFace, NamesTheKeyThatIsWrong) {
  const auto refusal = [](const std::string& text) {
    return refusal_of([&] { parse_hugging_face_config(text, "c.json"); });
  };
  EXPECT_THAT(refusal("{\"model_type\": \"llama\",\n}"),
              HasSubstr("c.json: is not JSON: parse error at line 2"));
  EXPECT_THAT(refusal("[]"), HasSubstr("one JSON object"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), HasSubstr("nested"));
  EXPECT_THAT(refusal(R"({"model_type": "mamba"})"), HasSubstr("model_type 'mamba' are not known"));
  EXPECT_THAT(refusal(R"({"model_type": "llama"})"), HasSubstr("needs num_hidden_layers"));
  EXPECT_THAT(refusal(R"({"model_type": "llama", "num_hidden_layers": 2.5})"),
              HasSubstr("num_hidden_layers: must be a whole"));
}

}  // namespace
}  // namespace cnuas::predict::step
