#include "gpu/ccl/group.h"

#include <thread>

namespace cnuas::gpu::ccl {
namespace {

struct Group {
  int depth = 0;
  std::vector<Task> tasks;
  std::vector<Batch> batches;
  std::vector<std::function<void()>> afterwards;
  std::optional<JobError> refusal;
};

thread_local Group group;

// Gives the first error. That ends the other tasks, which may be waiting for the one that failed.
std::optional<JobError> run_side_by_side(const std::vector<Task>& tasks,
                                         const std::vector<Communicator::Turn>& turns) {
  std::mutex mutex;
  std::optional<JobError> first;
  const auto run = [&](std::size_t index) {
    try {
      tasks[index].work(turns[index]);
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex);
      if (first) return;
      first = JobError::from(error);
      for (const Task& other : tasks) {
        if (&other != &tasks[index]) other.comm->interrupt();
      }
    }
  };
  std::vector<std::jthread> others;
  for (std::size_t index = 1; index < tasks.size(); ++index) others.emplace_back(run, index);
  run(0);
  others.clear();
  return first;
}

// False if they go on in the background.
bool run_tasks(const std::vector<Task>& tasks) {
  if (tasks.empty()) return true;
  std::vector<Communicator::Turn> turns;
  for (const Task& task : tasks) {
    turns.push_back(task.comm->communicator() != nullptr ? task.comm->communicator()->book() : 0);
    task.comm->begin_task();
  }
  if (!tasks.front().blocking) {
    std::thread([tasks, turns] {
      const std::optional<JobError> error = run_side_by_side(tasks, turns);
      if (error && !tasks.front().comm->stop_token().stop_requested())
        std::fprintf(stderr, "cnuas: a non-blocking call has failed: %s\n", error->what());
      for (const Task& task : tasks) task.comm->end_task(error);
    }).detach();
    return false;
  }
  const std::optional<JobError> error = run_side_by_side(tasks, turns);
  for (const Task& task : tasks) task.comm->end_task(std::nullopt);
  if (error) throw JobError(*error);
  return true;
}

// NCCL connects to a peer in the background, the first time that a non-blocking communicator needs to.
bool connects_in_background(const Batch& batch) {
  if (batch.comm->blocking) return false;
  bool connects = false;
  for (const Call& call : batch.calls) {
    const Signature& signature = call.signature;
    if (!signature.is_collective() && signature.root != batch.comm->communicator()->rank())
      connects |= batch.comm->connected.emplace(signature.kind, signature.root).second;
  }
  return connects;
}

// False if the caller has to ask ncclCommGetAsyncError how it ends.
bool end_group() {
  Group ended = std::exchange(group, {});
  bool is_done = true;
  try {
    if (ended.refusal) throw JobError(*ended.refusal);
    for (const Batch& batch : ended.batches) check_transfers_to_self(batch);
    is_done = run_tasks(ended.tasks);
  } catch (const JobError& error) {
    for (const Task& task : ended.tasks) task.blocking ? task.undo() : task.comm->fail(error);
    for (const Batch& batch : ended.batches) {
      if (!batch.comm->blocking) batch.comm->fail(error);
    }
    throw;
  }
  for (Batch& batch : ended.batches) {
    is_done &= !connects_in_background(batch);
    submit(std::move(batch));
  }
  for (const std::function<void()>& work : ended.afterwards) work();
  return is_done;
}

}  // namespace

ncclResult_t grouped(const std::function<void()>& body, const char* function) noexcept {
  bool is_done = true;
  const auto add_and_end = [&] {
    try {
      body();
    } catch (const std::exception& error) {
      group.refusal = JobError::from(error);
      if (is_in_group()) throw;
    }
    if (!is_in_group()) is_done = end_group();
  };
  const ncclResult_t result = api(std::ref(add_and_end), function);
  return is_done ? result : ncclInProgress;
}

bool is_in_group() { return group.depth != 0; }

void add_to_group(Task task) {
  if (!group.tasks.empty() && group.tasks.front().blocking != task.blocking) {
    task.undo();
    refuse("a group cannot make, split or finalise both blocking and non-blocking communicators");
  }
  group.tasks.push_back(std::move(task));
}

void add_to_group(const std::shared_ptr<ncclComm>& comm, cudaStream_t stream, Call call) {
  auto batch = std::ranges::find(group.batches, comm, &Batch::comm);
  if (batch == group.batches.end()) batch = group.batches.insert(batch, {comm});
  if (std::ranges::count(batch->streams, stream) == 0) batch->streams.push_back(stream);
  batch->calls.push_back(std::move(call));
}

void after_group(std::function<void()> work) { group.afterwards.push_back(std::move(work)); }

}  // namespace cnuas::gpu::ccl

using namespace cnuas::gpu::ccl;

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return grouped([] {
    if (!is_in_group()) refuse("no group has been started", JobError::Cause::kUsage);
    --group.depth;
  });
}
