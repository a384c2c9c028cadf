// Notes a rank's operations for `cnuas launch --record`, in the file that $CNUAS_RECORD names. A batch has a
// line when it begins, and another when it ends:
//
//   begin BATCH GAP COMMUNICATOR RANKS MEMBER... OPERATIONS (KIND PEER BYTES)...
//   end BATCH
//
// GAP is the nanoseconds since a batch last ended, a MEMBER is the rank that it was launched as, and KIND,
// PEER and BYTES are those of the Signature.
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

 private:
  std::string name_;
};

}  // namespace cnuas::gpu::ccl
