// Notes a rank's operations for `cnuas launch --record`, in the file that $CNUAS_RECORD names. Each has a
// line: its name, its bytes, the communicator's ranks, 1 if those were launched one after another, and the
// nanoseconds since the one before ended.
#pragma once

#include "gpu/ccl/mesh.h"
#include "gpu/ccl/operation.h"

namespace cnuas::gpu::ccl {

// Opens the file if need be, and starts the clock again: making a communicator is not compute.
void start_recording();

// It lasts as long as the batch runs.
class Recording {
 public:
  Recording(const Mesh& mesh, const std::vector<Operation>& batch);
  ~Recording();
};

}  // namespace cnuas::gpu::ccl
