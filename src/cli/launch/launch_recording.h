// The files of `cnuas launch --record`: the ranks' notes while the job runs, and then the traces.
#pragma once

#include <sys/types.h>

#include "base/output_file.h"
#include "os/fd.h"

namespace cnuas::cli {

class LaunchRecording {
 public:
  // Throws InputError if the trace could not be written there.
  LaunchRecording(const std::string& path, std::size_t ranks);
  ~LaunchRecording();

  // In the current directory, which a guest shares if the lab was started there.
  std::string notes_path(std::size_t rank) const;
  // A Chakra trace of every rank, and an AICB trace if one can hold the job. Says which on standard error.
  void write_traces(double compute_scale);

 private:
  std::string path_;
  OutputFile trace_;
  std::size_t ranks_;
  std::string notes_directory_;
  pid_t sweeper_ = 0;
  os::Fd lifeline_;
};

}  // namespace cnuas::cli
