// A job as far as an AICB trace can hold it, for the questions that need every packet of a step.
#pragma once

#include "predict/scenario/scenario.h"
#include "predict/step/job.h"
#include "predict/training/model_trace.h"

namespace cnuas::predict::step {

// Notes what a trace has to simplify. The rate of compute is left for the caller.
ModelShape trace_shape(const Job& job, Notes& notes);

}  // namespace cnuas::predict::step
