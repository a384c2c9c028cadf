// How long one training step takes.
//
// A step repeats a few collectives thousands of times, in replicas that are all alike. So each different
// collective is timed once, and those times are played through the pipeline of one replica.
#pragma once

#include <map>

#include "predict/step/block_times.h"
#include "predict/step/layouts.h"
#include "predict/step/memory.h"

namespace cnuas::predict::step {

// Times are in nanoseconds.
struct StepPrediction {
  Layout layout;  // with nothing left to choose
  Memory memory;
  double time = 0;

  // These add up to `time`, on the stage that computes most.
  Spent spent;
  double optimizer = 0;

  ExpertExchange expert_exchange;
  std::map<Transfer, double> transfers;
};

// Of the layouts that complete_layout gives, the fastest.
StepPrediction predict_step(const Job& job, const Kernels& kernels, const Room& room,
                            const TransferTimer& time_transfer);

}  // namespace cnuas::predict::step
