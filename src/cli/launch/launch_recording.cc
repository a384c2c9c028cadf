#include "cli/launch/launch_recording.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "cli/launch/recorded_job.h"
#include "os/process.h"

namespace cnuas::cli {

LaunchRecording::LaunchRecording(const std::string& path, std::size_t ranks)
    : path_(path),
      trace_(path),
      ranks_(ranks),
      notes_directory_(std::filesystem::absolute(".cnuas-notes-XXXXXX")) {
  if (mkdtemp(notes_directory_.data()) == nullptr)
    throw InputError(
        "recording keeps notes in the current directory, which cannot be written; go to another");
  // A process outside our group removes the notes if we are killed.
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  sweeper_ = os::fork_child([&] {
    setsid();
    ends.first = os::Fd();
    char nothing = 0;
    TEMP_FAILURE_RETRY(read(ends.second.get(), &nothing, 1));
    std::error_code ignored;
    std::filesystem::remove_all(notes_directory_, ignored);
  });
  lifeline_ = std::move(ends.first);
  for (std::size_t rank = 0; rank < ranks; ++rank) std::ofstream(notes_path(rank)).close();
}

LaunchRecording::~LaunchRecording() {
  lifeline_ = os::Fd();
  waitpid(sweeper_, nullptr, 0);
}

std::string LaunchRecording::notes_path(std::size_t rank) const {
  return fmt::format("{}/{}", notes_directory_, rank);
}

void LaunchRecording::write_traces(double compute_scale) {
  RecordedJob job;
  for (std::size_t rank = 0; rank < ranks_; ++rank)
    job.push_back(read_notes(notes_path(rank), ranks_, compute_scale));
  if (std::ranges::all_of(job, [](const auto& batches) { return batches.empty(); }))
    throw Failure("no rank made a CnuasCCL call, so there is nothing to record");

  // A device or a pipe has no place beside it for more files.
  std::error_code absent;
  const bool has_chakra = !std::filesystem::is_other(path_, absent);
  std::vector<std::string> written;
  if (has_chakra) {
    const std::vector<predict::ChakraRank> ranks = as_chakra(job);
    for (const auto& rank : ranks) write_file(predict::chakra_path(path_, rank.rank), render_chakra(rank));
    // Those of a larger job would pass for this one's.
    for (auto rank = static_cast<predict::NodeId>(ranks_);
         OutputFile(predict::chakra_path(path_, rank)).remove_older();)
      ++rank;
    written.push_back(predict::chakra_path(path_, 0) +
                      (ranks_ > 1 ? fmt::format(" to .{}.et", ranks_ - 1) : ""));
  }
  if (const auto obstacle = obstacle_to_aicb(job)) {
    if (!has_chakra)
      throw Failure("{}: an AICB trace cannot hold {}; record to a plain file", path_, *obstacle);
    trace_.remove_older();
    fmt::print(stderr, "cnuas: note: an AICB trace cannot hold {}, so simulate this job with --chakra {}\n",
               *obstacle, path_);
  } else {
    std::set<std::string> remarks;
    trace_.write(render_trace(as_aicb(job, remarks)));
    trace_.commit();
    for (const std::string& remark : remarks)
      fmt::print(stderr, "cnuas: note: in the AICB trace, {}\n", remark);
    written.insert(written.begin(), path_);
  }
  std::size_t operations = 0;
  for (const Batch& batch : job.front()) operations += batch.calls.size();
  fmt::print(stderr, "cnuas: recorded {} operation{} of rank 0 in {}, {}\n", operations,
             operations == 1 ? "" : "s", fmt::join(written, " and "),
             compute_scale == 0
                 ? "without compute times"
                 : fmt::format("with the emulator's compute times multiplied by {}", compute_scale));
}

}  // namespace cnuas::cli
