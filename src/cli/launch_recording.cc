#include "cli/launch_recording.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "base/error.h"
#include "os/process.h"
#include "predict/training/trace.h"

namespace cnuas::cli {
namespace {

using predict::Pattern;

struct Note {
  std::string name;
  std::int64_t bytes = 0;
  std::size_t ranks = 0;
  bool consecutive = false;
  double gap_nanoseconds = 0;
};

const std::map<std::string, Pattern> kPatterns{
    {"all_reduce", Pattern::kAllReduce},         {"all_gather", Pattern::kAllGather},
    {"reduce_scatter", Pattern::kReduceScatter}, {"broadcast", Pattern::kBroadcast},
    {"reduce", Pattern::kReduceScatter},         {"all_to_all", Pattern::kAllToAll}};

std::vector<Note> read_notes(const std::string& path) {
  std::vector<Note> notes;
  std::ifstream lines(path);
  for (Note note; lines >> note.name >> note.bytes >> note.ranks >> note.consecutive >> note.gap_nanoseconds;)
    notes.push_back(note);
  if (!lines.eof()) throw Failure("the job's notes in {} are gone or damaged, so no trace was written", path);
  return notes;
}

}  // namespace

LaunchRecording::LaunchRecording(const std::string& path)
    : path_(path), trace_(path), notes_path_(std::filesystem::absolute(".cnuas-notes-XXXXXX")) {
  if (!os::Fd(mkostemp(notes_path_.data(), O_CLOEXEC)))
    throw InputError(
        "recording keeps notes in the current directory, which cannot be written; go to another");
  // A process outside our group removes the notes if we are killed.
  std::pair<os::Fd, os::Fd> ends = os::make_socket_pair(SOCK_STREAM);
  sweeper_ = os::fork_child([&] {
    setsid();
    ends.first = os::Fd();
    char nothing = 0;
    TEMP_FAILURE_RETRY(read(ends.second.get(), &nothing, 1));
    unlink(notes_path_.c_str());
  });
  lifeline_ = std::move(ends.first);
}

LaunchRecording::~LaunchRecording() {
  lifeline_ = os::Fd();
  waitpid(sweeper_, nullptr, 0);
}

// Only the backward pass can hold both kinds of group: tensor-parallel in the input-gradient column, and
// data-parallel in the weight-gradient one. It runs from the last record up. The header leaves the size open.
void LaunchRecording::write_trace(std::size_t ranks, double compute_scale) {
  std::vector<Note> notes = read_notes(notes_path_);
  if (notes.empty()) throw Failure("rank 0 made no CnuasCCL call, so there is nothing to record");
  std::set<std::string> remarks;
  if (std::ssize(notes) > predict::kMaxRecords) {
    notes.resize(predict::kMaxRecords);
    remarks.insert(fmt::format("only the first {} operations are in the trace", notes.size()));
  }
  predict::Trace trace{.policy = predict::Trace::Policy::kTransformer};
  const auto neighbours = std::ranges::find_if(notes, [&](const Note& note) {
    return note.consecutive && note.ranks > 1 && note.ranks < ranks && ranks % note.ranks == 0;
  });
  if (neighbours != notes.end()) trace.tp = static_cast<std::uint32_t>(neighbours->ranks);

  for (const Note& note : notes) {
    predict::Trace::Record& record = trace.records.emplace_back();
    record.name = fmt::format("{}_{}", note.name, trace.records.size());
    const bool is_tensor_parallel = trace.tp > 1 && note.consecutive && note.ranks == trace.tp;
    predict::Trace::Column& column =
        record.columns[is_tensor_parallel ? predict::kInputGradient : predict::kWeightGradient];
    column.compute = static_cast<predict::Nanos>(
        std::min<double>(note.gap_nanoseconds * compute_scale, predict::kMaxComputeTime));
    const auto pattern = kPatterns.find(note.name);
    if (pattern == kPatterns.end())
      remarks.insert("sends and receives are left out, unless they make an all-to-all");
    if (pattern == kPatterns.end() || note.bytes == 0 || (note.ranks == 1 && ranks != 1)) continue;
    if (note.name == "reduce") remarks.insert("AICB has no reduce, so each is written as a reduce-scatter");
    column.collective = pattern->second;
    column.bytes = note.bytes;
    if (!is_tensor_parallel && note.ranks != ranks / trace.tp) {
      remarks.insert(fmt::format("collectives of {} ranks are written as those of the {} data-parallel ones",
                                 note.ranks, ranks / trace.tp));
    }
  }
  std::ranges::reverse(trace.records);
  trace_.write(render_trace(trace));
  trace_.commit();
  for (const std::string& remark : remarks) fmt::print(stderr, "cnuas: note: {}\n", remark);
  fmt::print(stderr, "cnuas: recorded {} operation{} in {}, with the emulator's compute times{}\n",
             notes.size(), notes.size() == 1 ? "" : "s", path_,
             compute_scale == 1 ? "" : fmt::format(" multiplied by {}", compute_scale));
}

}  // namespace cnuas::cli
