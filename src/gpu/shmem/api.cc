// Starting and ending, the heap, and operations on one other PE.
#include "gpu/shmem/api.h"

#include <unistd.h>

#include "base/out_of_memory.h"
#include "gpu/ccl/settings.h"
#include "gpu/driver/driver.h"

namespace cnuas::gpu::shmem {
namespace {

using Completion = Element::Completion;
using Kind = link::Atomic::Kind;

// Neither is ever destroyed, since the thread may run until the process has gone.
Element* element = nullptr;
auto& session = *new std::shared_ptr<driver::Session>;
bool has_ended = false;
pid_t process = 0;

// Older programs leave finalising to the end of the process. A child that one has forked is no PE.
void at_exit(int status, void*) {
  if (status == 0 && getpid() == process) shmem_finalize();
}

void start() {
  if (element != nullptr) return;
  const int count = ccl::number_setting(ccl::kSizeVariable, 1, 1, ccl::kMaxRanks);
  const int number = ccl::number_setting(ccl::kRankVariable, 0, 0, count - 1);
  const std::optional<ccl::JobId> job = count == 1 ? ccl::new_job() : ccl::job_from_environment();
  if (!job) throw InputError("{} is not set; start the PEs with `cnuas launch`", ccl::kRendezvousVariable);
  // The accelerator is wanted only for its cable.
  if (int device = 0; count > 1 && cudaGetDevice(&device) == cudaSuccess) cnuasGetSession(device, &session);
  element = new Element(*job, number, count, session ? &session->device() : nullptr);
  shmemx_world.size = count;
  shmemx_alone.start = number;
  process = getpid();
  on_exit(at_exit, nullptr);
}

int target(shmem_ctx_t context, int pe) {
  self();
  if (context == SHMEM_CTX_INVALID) throw InputError("an operation was given SHMEM_CTX_INVALID");
  if (world_pe(*context->team, pe) < 0)
    throw InputError("there is no PE {}; there are {}", pe, context->team->size);
  return world_pe(*context->team, pe);
}

Completion completion_of(int blocks) { return blocks != 0 ? Completion::kOnReturn : Completion::kByQuiet; }

// A lock is two counters on PE 0: tickets taken, and tickets served.
std::uint32_t on_lock(long* lock, int counter, link::Atomic atomic) {
  std::uint32_t previous = 0;
  atomic.bytes = sizeof previous;
  self().apply(reinterpret_cast<std::uint32_t*>(lock) + counter, atomic, &previous, 0);
  return previous;
}
constexpr int kTaken = 0, kServed = 1;

}  // namespace

Element& self() {
  if (element == nullptr) throw InputError("OpenSHMEM was called before shmem_init");
  if (has_ended) throw InputError("OpenSHMEM was called after shmem_finalize");
  return *element;
}

void end_job(const std::exception& error) {
  if (element != nullptr && !has_ended) element->fail(error);
  fmt::print(stderr, "cnuas: {}\n", words_for(error));
  std::exit(1);
}

}  // namespace cnuas::gpu::shmem

using namespace cnuas::gpu::shmem;

shmemx_team shmemx_world{.stride = 1, .size = 1, .bell = 1};
shmemx_team shmemx_alone{.stride = 1, .size = 1};
shmemx_context shmemx_default_context{&shmemx_world};

void shmem_init() { api(start); }

void shmem_finalize() {
  if (element == nullptr || has_ended) return;
  api([] {
    self().quiet();
    // On a bell of its own, so that it cannot stand in for another PE's barrier.
    synchronise({.stride = 1, .size = self().count(), .bell = 2});
    self().leave();
    has_ended = true;
  });
}

void shmem_global_exit(int status) {
  api([&] { self().exit_all(status); });
}

int shmem_my_pe() { return shmemx_alone.start; }
int shmem_n_pes() { return shmemx_world.size; }

int shmem_addr_accessible(const void* pointer, int pe) {
  return api([&] {
    return world_pe(shmemx_world, pe) >= 0 && self().memory().address_of(pointer, 1, false) ? 1 : 0;
  });
}

void* shmemx_allocate(size_t bytes, size_t alignment, int zeroed) {
  if (bytes == 0) return nullptr;
  void* block = api([&] { return self().memory().allocate(bytes, alignment); });
  if (block != nullptr && zeroed != 0) std::memset(block, 0, bytes);
  shmem_barrier_all();
  return block;
}

void shmem_free(void* block) {
  if (block == nullptr) return;
  shmem_barrier_all();
  api([&] { self().memory().release(block); });
}

void* shmem_realloc(void* block, size_t bytes) {
  if (block == nullptr) return shmemx_allocate(bytes, 1, 0);
  shmem_barrier_all();
  return api([&] {
    SymmetricMemory& memory = self().memory();
    void* moved = bytes != 0 ? memory.allocate(bytes, 1) : nullptr;
    if (moved != nullptr) std::memcpy(moved, block, std::min(bytes, memory.size_of(block)));
    if (moved != nullptr || bytes == 0) memory.release(block);
    shmem_barrier_all();
    return moved;
  });
}

void shmemx_put(shmem_ctx_t context, void* to, const void* from, size_t bytes, int pe, int blocks) {
  api([&] { self().put(to, from, bytes, target(context, pe), completion_of(blocks)); });
}

void shmemx_get(shmem_ctx_t context, void* to, const void* from, size_t bytes, int pe, int blocks) {
  api([&] { self().get(to, from, bytes, target(context, pe), completion_of(blocks)); });
}

void shmemx_atomic(shmem_ctx_t context, shmemx_atomic_kind kind, const void* to, size_t bytes,
                   const void* operand, const void* expected, void* previous, int pe) {
  cnuas::gpu::link::Atomic atomic{static_cast<Kind>(kind), static_cast<std::uint8_t>(bytes)};
  std::memcpy(&atomic.operand, operand, bytes);
  std::memcpy(&atomic.expected, expected, bytes);
  api([&] { self().apply(const_cast<void*>(to), atomic, previous, target(context, pe)); });
}

void shmem_quiet() {
  api([] { self().quiet(); });
}

uint64_t shmemx_epoch() {
  return api([] { return self().epoch(); });
}

void shmemx_await_change(uint64_t since) {
  api([&] { self().await_change(since); });
}

void shmem_set_lock(long* lock) {
  api([&] {
    const std::uint32_t ticket = on_lock(lock, kTaken, {.kind = Kind::kAdd, .operand = 1});
    while (on_lock(lock, kServed, {}) != ticket) std::this_thread::yield();
  });
}

int shmem_test_lock(long* lock) {
  return api([&] {
    const std::uint32_t served = on_lock(lock, kServed, {});
    return on_lock(lock, kTaken, {.kind = Kind::kCompareSwap, .operand = served + 1, .expected = served}) ==
                   served
               ? 0
               : 1;
  });
}

void shmem_clear_lock(long* lock) {
  shmem_quiet();
  api([&] { on_lock(lock, kServed, {.kind = Kind::kAdd, .operand = 1}); });
}
