// A trace of one training iteration, worked out from a transformer's shape and its parallelism.
#pragma once

#include "predict/training/trace.h"

namespace cnuas::predict {

struct ModelShape {
  // Of one layer, before TP splits it.
  struct Attention {
    double input_weights = 0;  // that make the queries, keys and values
    double output_weights = 0;
    double width = 0;  // of a query and a value together, over all heads
  };

  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t ffn = 0;  // of the MLP, or of each expert
  std::int64_t sequence = 0;
  std::int64_t vocabulary = 0;
  std::int64_t experts = 0;  // 0 for a dense model
  std::int64_t topk = 0;
  std::int64_t shared_experts = 0;
  bool gated = false;                  // the MLP has three matrices, as with SwiGLU
  std::optional<Attention> attention;  // without it, all four matrices are square

  std::int64_t gpus = 0;
  std::int64_t tp = 1;
  std::int64_t pp = 1;
  std::int64_t interleave = 0;  // chunks on each stage; 0 for as many as are worth it
  std::int64_t ep = 1;
  std::int64_t micro_batch = 1;
  std::int64_t global_batch = 0;  // 0 for one micro-batch on each replica
  bool sequence_parallel = true;
  double tflops = 0;  // what a GPU sustains; 0 leaves compute out
};

// Throws InputError, in terms of the command's options, if the parallelism does not fit the shape.
Trace trace_for_model(const ModelShape& model);

}  // namespace cnuas::predict
