// Errors, and the making and ending of communicators.
#include <fmt/core.h>

#include <numeric>

#include "gpu/ccl/api.h"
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
  for (const auto& [handle, comm] : library().communicators) comm->communicator->leave();
}

void remember(const char* words) {
  const std::lock_guard lock(library().mutex);
  library().last_error = words;
}

void check(cudaError_t error) {
  if (error != cudaSuccess) refuse(cudaGetErrorString(error), JobError::Cause::kDevice);
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

ncclComm_t make(const JobId& job, int rank, int size, int device) {
  if (size < 1 || size > kMaxRanks)
    refuse(fmt::format("a communicator has from 1 to {} ranks, not {}", kMaxRanks, size));
  if (rank < 0 || rank >= size) refuse(fmt::format("rank {} is not one of {}", rank, size));
  library().launch_id_is_spent = true;
  const auto comm = std::make_shared<ncclComm>();
  check(cnuasGetSession(device, &comm->session));
  comm->communicator.emplace(job, rank, size, comm->session->device());
  const std::lock_guard lock(library().mutex);
  return library().communicators.emplace(comm.get(), comm).first->first;
}

void end(ncclComm_t handle, bool aborts) {
  if (handle == nullptr) return;
  const std::shared_ptr<ncclComm> comm = find(handle);
  if (aborts) comm->communicator->abort();
  comm->communicator->wait_for_work();
  comm->communicator->leave();
  if (aborts) comm->session->passing_error = cudaSuccess;
  const std::lock_guard lock(library().mutex);
  library().communicators.erase(handle);
}

// On the host's memory, and in its turn among the communicator's work.
template <typename Plain>
std::vector<Plain> gather_from_all(Communicator& communicator, Communicator::Turn turn, const Plain& own) {
  std::vector<Plain> all(communicator.size());
  const Operation gather{{.kind = Kind::kAllGather, .count = sizeof own},
                         bytes_of(own).data(),
                         reinterpret_cast<std::uint8_t*>(all.data())};
  if (!communicator.take(turn, [&] { communicator.run_collective(gather); }))
    throw communicator.failure().value_or(JobError(JobError::Cause::kUsage, "the communicator has ended"));
  return all;
}

ncclComm_t split(const ncclComm& parent, Communicator& communicator, int colour, int key) {
  const auto wishes = gather_from_all(communicator, communicator.book(), std::array{colour, key});
  std::vector<int> members(wishes.size());
  std::iota(members.begin(), members.end(), 0);
  std::erase_if(members, [&](int rank) { return wishes[rank][0] != colour; });
  std::ranges::stable_sort(members, {}, [&](int rank) { return wishes[rank][1]; });
  const auto place = static_cast<int>(std::ranges::find(members, communicator.rank()) - members.begin());
  const bool takes_part = colour != NCCL_SPLIT_NOCOLOR;
  const auto jobs =
      gather_from_all(communicator, communicator.book(), takes_part && place == 0 ? new_job() : JobId{});
  return takes_part
             ? make(jobs[members.front()], place, static_cast<int>(members.size()), parent.session->ordinal())
             : nullptr;
}

}  // namespace

void refuse(const std::string& words, JobError::Cause cause) { throw JobError(cause, words); }

ncclResult_t api(const std::function<void()>& body, const char* function) noexcept {
  try {
    body();
    return ncclSuccess;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cnuas: %s: %s\n", function, error.what());
    remember(error.what());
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

std::shared_ptr<ncclComm> find_working(ncclComm_t handle) {
  std::shared_ptr<ncclComm> comm = find(handle);
  if (const std::optional<JobError> failure = comm->communicator->failure()) throw JobError(*failure);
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
  const auto failure =
      found != library().communicators.end() ? found->second->communicator->failure() : std::nullopt;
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
  return api([&] {
    out(comm) = nullptr;
    JobId job;
    std::memcpy(static_cast<void*>(&job), &id, sizeof job);
    make_with_group([=, device = current_device()] { *comm = make(job, rank, ranks, device); });
  });
}

// Every option tunes hardware that is not here, and a call that has finished suits a non-blocking caller too.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t*) {
  return ncclCommInitRank(comm, ranks, id, rank);
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* devices) {
  return api([&] {
    int present = 0;
    check(cudaGetDeviceCount(&present));
    if (count < 1 || count > present)
      refuse(fmt::format("it asks for {} devices, and there are {}", count, present));
    std::vector<std::function<void()>> makers;
    const JobId job = new_job();
    for (int rank = 0; rank < count; ++rank) {
      const int device = devices != nullptr ? devices[rank] : rank;
      if (device < 0 || device >= present) refuse(fmt::format("there is no device {}", device));
      makers.emplace_back([=, comm = &out(comms) + rank] { *comm = make(job, rank, count, device); });
    }
    run_side_by_side(makers);
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t* part, ncclConfig_t*) {
  return api([&] {
    out(part) = nullptr;
    make_with_group(
        [=, parent = find_working(comm)] { *part = split(*parent, *parent->communicator, colour, key); });
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return api([&] {
    find(comm)->communicator->wait_for_work();
    find_working(comm);
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return api([&] { end(comm, false); });
}
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return api([&] { end(comm, true); });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return api([&] {
    const std::shared_ptr<ncclComm> found = find(comm);
    found->communicator->listen();
    const std::optional<JobError> failure = found->communicator->failure();
    out(error) = failure ? static_cast<ncclResult_t>(failure->cause()) : ncclSuccess;
    if (failure) remember(failure->what());
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return api([&] { out(count) = find(comm)->communicator->size(); });
}
ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return api([&] { out(rank) = find(comm)->communicator->rank(); });
}
ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return api([&] { out(device) = find(comm)->session->ordinal(); });
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* factor, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  return api([&] {
    const std::shared_ptr<ncclComm> found = find(comm);
    if (factor == nullptr || static_cast<unsigned>(type) >= ncclNumTypes)
      refuse("it needs a factor and a type");
    ncclComm::ScaledSum made{type, residence == ncclScalarDevice ? factor : nullptr};
    if (made.on_device == nullptr)
      std::memcpy(made.factor.data(), factor, size_of(static_cast<cnuas::gpu::link::Element>(type)));
    out(op) = static_cast<ncclRedOp_t>(++found->last_operator);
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
  return api([&] { find(comm), out(handle) = buffer; });
}
ncclResult_t ncclCommDeregister(ncclComm_t comm, void*) {
  return api([&] { find(comm); });
}
