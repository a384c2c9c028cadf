// Turns the notes of a job's rank 0 (gpu/ccl/recording.h) into an AICB trace.
#pragma once

#include <sys/types.h>

#include "base/output_file.h"
#include "os/fd.h"

namespace cnuas::cli {

class LaunchRecording {
 public:
  // Throws InputError if the trace could not be written there.
  explicit LaunchRecording(const std::string& path);
  ~LaunchRecording();

  // In the current directory, which a guest shares if the lab was started there.
  const std::string& notes_path() const { return notes_path_; }
  // Says on standard error what the trace cannot hold as it was.
  void write_trace(std::size_t ranks, double compute_scale);

 private:
  std::string path_;
  OutputFile trace_;
  std::string notes_path_;
  pid_t sweeper_ = 0;
  os::Fd lifeline_;
};

}  // namespace cnuas::cli
