// What a job's ranks noted (gpu/ccl/recording.h), and the two kinds of trace that are made of it.
#pragma once

#include <set>

#include "gpu/ccl/operation.h"
#include "predict/import/chakra_file.h"
#include "predict/training/trace.h"

namespace cnuas::cli {

// Calls that a rank made together on one communicator.
struct Batch {
  struct Call {
    gpu::ccl::Kind kind = gpu::ccl::Kind::kAllReduce;
    predict::NodeId peer = 0;  // or the root, as it was launched
    std::int64_t bytes = 0;    // of the call's count
  };

  std::uint64_t communicator = 0;
  std::vector<predict::NodeId> members;  // ascending
  std::vector<Call> calls;
  predict::Nanos compute = 0;      // before it
  std::vector<std::size_t> after;  // the latest batches that had ended when it began
};

using RecordedJob = std::vector<std::vector<Batch>>;  // by rank

// Throws Failure if the notes are gone or damaged.
std::vector<Batch> read_notes(const std::string& path, std::size_t ranks, double compute_scale);

std::vector<predict::ChakraRank> as_chakra(const RecordedJob& job);
// What the job has that AICB has no words for, if anything.
std::optional<std::string> obstacle_to_aicb(const RecordedJob& job);
// `remarks` gets what the trace holds otherwise than it was.
predict::Trace as_aicb(const RecordedJob& job, std::set<std::string>& remarks);

}  // namespace cnuas::cli
