// Errors, and the making and ending of communicators.
#include <fmt/core.h>
#include <strings.h>

#include <numeric>
#include <thread>

#include "base/out_of_memory.h"
#include "base/spelling.h"
#include "gpu/ccl/group.h"
#include "gpu/ccl/settings.h"
#include "gpu/link/arithmetic.h"

namespace cnuas::gpu::ccl {
namespace {

struct Library {
  std::mutex mutex;
  std::map<ncclComm_t, std::shared_ptr<ncclComm>> communicators;
  std::string last_error;
  // The id in the environment serves one communicator, the first.
  std::atomic<bool> launch_id_is_spent = false;
  // No two communicators give an operator the same number, so that none takes another's for its own.
  std::atomic<int> last_operator = ncclNumOps;
};

// A program that ends without destroying its communicators has not died.
void leave_all();

// Never destroyed: programs destroy communicators from their own static destructors.
Library& library() {
  static Library& only = (std::atexit(leave_all), *new Library);
  return only;
}

void leave_all() {
  const std::lock_guard lock(library().mutex);
  for (const auto& [handle, comm] : library().communicators) {
    if (comm->communicator() != nullptr) comm->communicator()->leave();
  }
}

void remember(const char* words) {
  const std::lock_guard lock(library().mutex);
  library().last_error = words;
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

// The other options tune hardware that is not here, so they are only checked.
bool is_blocking(const ncclConfig_t* given) {
  const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
  const ncclConfig_t& config = given != nullptr ? *given : defaults;
  if (config.magic != defaults.magic) refuse("the configuration did not start as NCCL_CONFIG_INITIALIZER");
  const auto check_range = [](const char* name, int value, int least, int most) {
    if (value != NCCL_CONFIG_UNDEF_INT && (value < least || value > most))
      refuse(fmt::format("the configuration's {} cannot be {}", name, value));
  };
  check_range("blocking", config.blocking, 0, 1);
  check_range("cgaClusterSize", config.cgaClusterSize, 0, INT_MAX);
  check_range("minCTAs", config.minCTAs, 1, INT_MAX);
  check_range("maxCTAs", config.maxCTAs, 1, INT_MAX);
  check_range("splitShare", config.splitShare, 0, 1);
  if (config.minCTAs > config.maxCTAs) refuse("the configuration's minCTAs needs a maxCTAs that is no less");
  if (const char* net = config.netName;
      net != nullptr && strcasecmp(net, "IB") != 0 && strcasecmp(net, "Socket") != 0)
    refuse(fmt::format("there is no network {}; give IB or Socket", quote_word(net)),
           JobError::Cause::kUsage);
  return number_setting("NCCL_COMM_BLOCKING", config.blocking != 0 ? 1 : 0, 0, 1) == 1;
}

std::shared_ptr<ncclComm> new_comm(int device, bool blocking) {
  auto comm = std::make_shared<ncclComm>();
  comm->blocking = blocking;
  check(cnuasGetSession(device, &comm->session));
  library().launch_id_is_spent = true;
  return comm;
}

ncclComm_t publish(const std::shared_ptr<ncclComm>& comm) {
  const std::lock_guard lock(library().mutex);
  return library().communicators.emplace(comm.get(), comm).first->first;
}

void end(ncclComm& comm) {
  if (comm.communicator() != nullptr) {
    comm.communicator()->wait_for_work();
    comm.communicator()->leave();
  }
  const std::lock_guard lock(library().mutex);
  library().communicators.erase(&comm);
}

Task task_to_make(ncclComm_t& handle, const JobId& job, int rank, int size, int device,
                  const ncclConfig_t* config) {
  handle = nullptr;
  if (size < 1 || size > kMaxRanks)
    refuse(fmt::format("a communicator has from 1 to {} ranks, not {}", kMaxRanks, size));
  if (rank < 0 || rank >= size) refuse(fmt::format("rank {} is not one of {}", rank, size));
  const std::shared_ptr<ncclComm> comm = new_comm(device, is_blocking(config));
  handle = publish(comm);
  return {comm, [=](Communicator::Turn) { comm->join(job, rank, size, comm->stop_token()); },
          [comm, &handle] { end(*comm), handle = nullptr; }};
}

JobId job_of(const ncclUniqueId& id) {
  JobId job;
  std::memcpy(static_cast<void*>(&job), &id, sizeof job);
  return job;
}

void take_turn(Communicator& communicator, Communicator::Turn turn, const std::function<void()>& work) {
  if (!communicator.take(turn, work))
    throw communicator.failure().value_or(JobError(JobError::Cause::kUsage, "the communicator has ended"));
}

// On the host's memory.
template <typename Plain>
std::vector<Plain> gather_from_all(Communicator& communicator, const Plain& own) {
  std::vector<Plain> all(communicator.size());
  communicator.run_collective({{.kind = Kind::kAllGather, .count = sizeof own},
                               bytes_of(own).data(),
                               reinterpret_cast<std::uint8_t*>(all.data())});
  return all;
}

// `part` is null for a rank with no colour.
void split(const ncclComm& parent, Communicator::Turn turn, int colour, int key, ncclComm* part) {
  Communicator& communicator = *parent.communicator();
  std::vector<int> members(communicator.size());
  int place = 0;
  JobId job;
  take_turn(communicator, turn, [&] {
    const auto wishes = gather_from_all(communicator, std::array{colour, key});
    std::iota(members.begin(), members.end(), 0);
    std::erase_if(members, [&](int rank) { return wishes[rank][0] != colour; });
    std::ranges::stable_sort(members, {}, [&](int rank) { return wishes[rank][1]; });
    place = static_cast<int>(std::ranges::find(members, communicator.rank()) - members.begin());
    job = gather_from_all(communicator, part != nullptr && place == 0 ? new_job() : JobId{})[members.front()];
  });
  if (part != nullptr) part->join(job, place, static_cast<int>(members.size()), parent.stop_token());
}

}  // namespace

void refuse(const std::string& words, JobError::Cause cause) { throw JobError(cause, words); }

void check(cudaError_t error) {
  if (error != cudaSuccess) refuse(cudaGetErrorString(error), JobError::Cause::kDevice);
}

ncclResult_t api(const std::function<void()>& body, const char* function) noexcept {
  try {
    body();
    return ncclSuccess;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cnuas: %s: %s\n", function, words_for(error));
    remember(words_for(error));
    return static_cast<ncclResult_t>(JobError::from(error).cause());
  }
}

std::shared_ptr<ncclComm> find(ncclComm_t handle) {
  const std::lock_guard lock(library().mutex);
  const auto found = library().communicators.find(handle);
  if (found == library().communicators.end())
    refuse("the communicator was never made, or has been destroyed");
  return found->second;
}

std::shared_ptr<ncclComm> find_ready(ncclComm_t handle) {
  std::shared_ptr<ncclComm> comm = find(handle);
  if (!comm->blocking && comm->has_task())
    refuse("the communicator is not ready; wait until ncclCommGetAsyncError no longer gives ncclInProgress");
  if (const std::optional<JobError> error = comm->error()) throw JobError(*error);
  if (comm->communicator() == nullptr) refuse("the communicator has not been made yet");
  return comm;
}

std::shared_ptr<ncclComm> find_working(ncclComm_t handle) {
  std::shared_ptr<ncclComm> comm = find_ready(handle);
  if (const std::optional<JobError> failure = comm->communicator()->failure()) throw JobError(*failure);
  return comm;
}

}  // namespace cnuas::gpu::ccl

using namespace cnuas::gpu::ccl;

ncclResult_t ncclGetVersion(int* version) {
  return api([&] { out(version) = NCCL_VERSION_CODE; });
}

const char* ncclGetErrorString(ncclResult_t result) {
  constexpr std::array kWords{"no error",
                              "unhandled cuda error",
                              "unhandled system error",
                              "internal error",
                              "invalid argument",
                              "invalid usage",
                              "a remote rank or the network has failed",
                              "operation in progress"};
  return static_cast<std::size_t>(result) < kWords.size() ? kWords[result] : "unknown result code";
}

const char* ncclGetLastError(ncclComm_t comm) {
  thread_local std::string words;
  const std::lock_guard lock(library().mutex);
  const auto found = library().communicators.find(comm);
  const auto failure = found != library().communicators.end() ? found->second->failure() : std::nullopt;
  words = failure ? failure->what() : library().last_error;
  return words.c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return api([&] {
    out(id) = {};
    std::optional<JobId> job =
        library().launch_id_is_spent.exchange(true) ? std::nullopt : job_from_environment();
    if (!job) job = new_job();
    static_assert(sizeof *job <= sizeof *id);
    std::memcpy(id, &*job, sizeof *job);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  return grouped([&] {
    Task task = task_to_make(out(comm), job_of(id), rank, ranks, current_device(), nullptr);
    // Alone it blocks, as in NCCL, whatever NCCL_COMM_BLOCKING says of later calls.
    task.blocking |= !is_in_group();
    add_to_group(std::move(task));
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return grouped(
      [&] { add_to_group(task_to_make(out(comm), job_of(id), rank, ranks, current_device(), config)); });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return grouped([&] {
    out(comms);
    int present = 0;
    check(cudaGetDeviceCount(&present));
    if (count < 0) refuse(fmt::format("it asks for {} devices", count));
    std::vector<int> chosen;
    for (int rank = 0; rank < count; ++rank) {
      const int device = devices != nullptr ? devices[rank] : rank;
      if (device < 0 || device >= present) {
        refuse(fmt::format("there is no device {}; there are {}", device, present),
               devices != nullptr ? JobError::Cause::kArgument : JobError::Cause::kDevice);
      }
      if (std::ranges::count(chosen, device) != 0)
        refuse(fmt::format("device {} is named twice; give each rank its own", device),
               JobError::Cause::kUsage);
      chosen.push_back(device);
    }
    const JobId job = count != 0 ? new_job() : JobId{};
    for (int rank = 0; rank < count; ++rank)
      add_to_group(task_to_make(comms[rank], job, rank, count, chosen[rank], nullptr));
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t* part, ncclConfig_t* config) {
  const ncclResult_t result = grouped([&] {
    out(part) = nullptr;
    const std::shared_ptr<ncclComm> parent = find_working(comm);
    const std::shared_ptr<ncclComm> child =
        colour == NCCL_SPLIT_NOCOLOR ? nullptr
                                     : new_comm(parent->session->ordinal(),
                                                config != nullptr ? is_blocking(config) : parent->blocking);
    const auto work = [=](Communicator::Turn turn) {
      split(*parent, turn, colour, key, child.get());
      if (child) std::atomic_ref<ncclComm_t>(*part).store(publish(child));
    };
    add_to_group({parent, work, [=] {
                    if (child) end(*child), *part = nullptr;
                  }});
  });
  // NCCL tells of an unfinished split only through the parent's state, and the null that it leaves in `part`.
  return result == ncclInProgress ? ncclSuccess : result;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return grouped([&] {
    if (comm == nullptr) return;
    const std::shared_ptr<ncclComm> found = find_working(comm);
    if (std::exchange(found->finalised, true)) refuse("the communicator has been finalised already");
    add_to_group({found, [=](Communicator::Turn turn) { take_turn(*found->communicator(), turn, [] {}); }});
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return grouped([&] {
    if (comm != nullptr) after_group([found = find_ready(comm)] { end(*found); });
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return api([&] {
    if (comm == nullptr) return;
    const std::shared_ptr<ncclComm> found = find(comm);
    found->interrupt();
    found->wait_for_tasks();
    end(*found);
    found->session->passing_error = cudaSuccess;
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return api([&] {
    const std::shared_ptr<ncclComm> found = find(comm);
    out(error) = ncclInProgress;
    // The task needs the core that a loop round this call would keep.
    if (found->has_task() && !found->blocking) return std::this_thread::yield();
    if (found->communicator() != nullptr) found->communicator()->listen();
    const std::optional<JobError> failure = found->failure();
    *error = failure ? static_cast<ncclResult_t>(failure->cause()) : ncclSuccess;
    if (failure) remember(failure->what());
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return api([&] { out(count) = find_ready(comm)->communicator()->size(); });
}
ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return api([&] { out(rank) = find_ready(comm)->communicator()->rank(); });
}
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return api([&] { out(device) = find_ready(comm)->session->ordinal(); });
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* factor, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return api([&] {
    const std::shared_ptr<ncclComm> found = find_ready(comm);
    if (factor == nullptr || static_cast<unsigned>(type) >= ncclNumTypes)
      refuse("it needs a factor and a type");
    ncclComm::ScaledSum made{type, residence == ncclScalarDevice ? factor : nullptr};
    if (made.on_device == nullptr)
      std::memcpy(made.factor.data(), factor, size_of(static_cast<cnuas::gpu::link::Element>(type)));
    out(op) = static_cast<ncclRedOp_t>(++library().last_operator);
    found->operators[*op] = made;
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return api([&] {
    if (find(comm)->operators.erase(op) == 0) refuse("the operator was not made for this communicator");
  });
}

ncclResult_t ncclMemAlloc(void** pointer, size_t bytes) {
  return api([&] { check(cudaMalloc(pointer, bytes)); });
}
ncclResult_t ncclMemFree(void* pointer) {
  return api([&] { check(cudaFree(pointer)); });
}

// Registering only spares NCCL a copy, and changes no result.
ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, size_t, void** handle) {
  return api([&] { find(comm)->registered.insert(out(handle) = buffer); });
}
ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  return api([&] {
    if (find(comm)->registered.extract(handle).empty() && handle != nullptr)
      refuse("the handle is not registered with this communicator", JobError::Cause::kUsage);
  });
}
