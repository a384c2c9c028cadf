// Work requests that `cnuas exec --trace` logged, as a workload to schedule under a profile.
//
// The log's own times only put its lines in order. A request waits for every completion that its process had
// polled before posting it, and a receive waits for the peer's send; the programs themselves take no time.
#pragma once

#include "predict/timing/profile.h"
#include "predict/timing/scheduler.h"

namespace cnuas::predict::timing {

inline constexpr std::size_t kMaxLogBytes = std::size_t{1} << 30;

struct Log {
  std::string file;
  std::string text;
};

struct Recording {
  Workload workload;
  std::int64_t requests = 0;
  std::int64_t bytes = 0;
  double recorded_seconds = 0;  // from the first request to the last request or completion
  std::vector<std::string> notes;
};

Recording read_recording(const std::vector<Log>& logs, const Profile& profile);

}  // namespace cnuas::predict::timing
