#include "gpu/shmem/element.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "gpu/ccl/settings.h"

namespace cnuas::gpu::shmem {
namespace {

using namespace std::chrono_literals;
using link::GpuId;

// It is announced as a failure is, with the status after these words.
constexpr std::string_view kGlobalExit = "shmem_global_exit ";

// Between two looks at a variable that another thread may store to.
constexpr Duration kShortestSleep = 20us, kLongestSleep = 2ms;

// A thread's wait for variables takes the epoch, looks and sleeps, again and again. So an epoch that follows
// no sleep begins a new wait.
thread_local struct {
  bool has_slept = false;
  std::uint64_t epoch = 0;
  std::optional<Instant> start;  // of the time in which nothing has arrived
} vigil;

// Other threads of the program are still running, so its static destructors must not.
[[noreturn]] void end_process(int status) {
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

Element::Element(const ccl::JobId& job, int number, int count, Device* device)
    : patience_(ccl::patience()),
      kick_(os::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")),
      mesh_(job, number, count, device),
      endpoint_(mesh_, std::bind_front(&SymmetricMemory::locate, &memory_)),
      server_([this] { serve(); }) {}

std::uint64_t Element::address_on(int pe, const void* pointer, std::size_t bytes, bool to_write) const {
  if (pe < 0 || pe >= count()) throw InputError("there is no PE {}; there are {}", pe, count());
  if (const auto address = memory_.address_of(pointer, bytes, to_write)) return *address;
  throw InputError("the {} bytes at {} are not symmetric; use shmem_malloc, or a global or static variable",
                   bytes, pointer);
}

void Element::put(void* to, const void* from, std::size_t bytes, int pe, Completion completion) {
  if (bytes == 0) return;
  const std::uint64_t address = address_on(pe, to, bytes, true);
  Lock lock(mutex_);
  if (pe == number()) {
    std::memmove(to, from, bytes);
    return note_change();
  }
  std::size_t unfinished = 0;
  endpoint_.write(static_cast<GpuId>(pe), address, {static_cast<const std::uint8_t*>(from), bytes},
                  completion == Completion::kOnReturn ? unfinished : unfinished_by_quiet_);
  written_to_.insert(static_cast<GpuId>(pe));
  await(lock, "room for a put", [&] { return unfinished == 0; });
}

void Element::get(void* to, const void* from, std::size_t bytes, int pe, Completion completion) {
  if (bytes == 0) return;
  const std::uint64_t address = address_on(pe, from, bytes, false);
  Lock lock(mutex_);
  if (pe == number()) return void(std::memmove(to, from, bytes));
  std::size_t unfinished = 0;
  endpoint_.read(static_cast<GpuId>(pe), address, {static_cast<std::uint8_t*>(to), bytes},
                 completion == Completion::kOnReturn ? unfinished : unfinished_by_quiet_);
  await(lock, "a get", [&] { return unfinished == 0; });
}

void Element::apply(void* to, const link::Atomic& atomic, void* previous, int pe) {
  const bool writes = atomic.kind != link::Atomic::Kind::kFetch;
  const std::uint64_t address = address_on(pe, to, atomic.bytes, writes);
  if (address % atomic.bytes != 0)
    throw InputError("an atomic at {} is not aligned to its {} bytes", to, atomic.bytes);
  const MutableBytes result(static_cast<std::uint8_t*>(previous), previous != nullptr ? atomic.bytes : 0);
  Lock lock(mutex_);
  if (pe == number()) {
    const std::uint64_t value = apply_atomically(static_cast<std::uint8_t*>(to), atomic);
    std::copy_n(bytes_of(value).begin(), result.size(), result.begin());
    return writes ? note_change() : void();
  }
  std::size_t unfinished = 0;
  endpoint_.apply(static_cast<GpuId>(pe), address, atomic, result, unfinished);
  if (previous == nullptr) written_to_.insert(static_cast<GpuId>(pe));
  await(lock, "an atomic", [&] { return unfinished == 0; });
}

void Element::quiet() {
  Lock lock(mutex_);
  note_change();  // it completes this thread's own stores too
  for (const GpuId pe : std::exchange(written_to_, {})) endpoint_.read(pe, 0, {}, unfinished_by_quiet_);
  await(lock, "earlier operations to end", [&] { return unfinished_by_quiet_ == 0; });
}

void Element::ring(int pe, std::uint64_t bell, std::uint64_t value) {
  Lock lock(mutex_);
  std::size_t unfinished = 0;
  endpoint_.ring(static_cast<GpuId>(pe), bell, value, unfinished);
  await(lock, "room for a doorbell", [&] { return unfinished == 0; });
}

std::uint64_t Element::await_ring(int pe, std::uint64_t bell) {
  Lock lock(mutex_);
  std::optional<std::uint64_t> value;
  await(lock, fmt::format("PE {} to reach the same collective", pe).c_str(),
        [&] { return (value = endpoint_.take_ring(static_cast<GpuId>(pe), bell)).has_value(); });
  return *value;
}

std::uint64_t Element::epoch() const {
  if (!std::exchange(vigil.has_slept, false) || vigil.epoch != epoch_) vigil.start.reset();
  return vigil.epoch = epoch_;
}

void Element::await_change(std::uint64_t since) {
  const Instant now = std::chrono::steady_clock::now();
  if (!vigil.start) vigil.start = now;
  const Duration waited = now - *vigil.start;
  if (waited > patience_) throw out_of_patience("a variable to change");
  vigil.has_slept = true;
  Lock lock(mutex_);
  changed_.wait_for(lock, std::clamp(waited / 8, kShortestSleep, kLongestSleep),
                    [&] { return epoch_ != since; });
}

Failure Element::out_of_patience(const char* what) const {
  return Failure("PE {} waited {} s for {}; CNUAS_CCL_TIMEOUT sets how long", number(), patience_ / 1s, what);
}

void Element::note_change() {
  ++epoch_;
  changed_.notify_all();
}

// What cannot go now is left to the thread. Others' operations may go too, and they may be waiting.
void Element::push() {
  if (endpoint_.send_some()) changed_.notify_all();
  if (endpoint_.has_unsent() || !mesh_.is_flushed()) eventfd_write(kick_.get(), 1);
}

void Element::await(Lock& lock, const char* what, const std::function<bool()>& is_over) {
  push();
  while (!is_over()) {
    if (changed_.wait_for(lock, patience_) == std::cv_status::timeout) throw out_of_patience(what);
  }
}

void Element::serve() {
  try {
    for (ccl::Idleness idleness;;) {
      Lock lock(mutex_);
      if (leaving_ && !endpoint_.has_unsent()) return mesh_.leave();
      const bool received = endpoint_.receive_some();
      if (endpoint_.send_some() || received) {
        note_change();
        idleness.end();
        continue;
      }
      lock.unlock();
      if (!idleness.is_time_to_sleep()) continue;
      lock.lock();
      link::Sleep sleep = idleness.prepare(mesh_, 1s);
      lock.unlock();
      sleep.descriptors.push_back({kick_.get(), POLLIN, 0});
      sleep.take();
      eventfd_t kicks = 0;
      eventfd_read(kick_.get(), &kicks);
    }
  } catch (const std::exception& error) {
    fail(error);
  }
}

void Element::leave() {
  Lock lock(mutex_);
  leaving_ = true;
  lock.unlock();
  eventfd_write(kick_.get(), 1);
  server_.join();
}

void Element::exit_all(int status) { fail(Failure("{}{}", kGlobalExit, status)); }

void Element::fail(const std::exception& error) {
  const Lock lock(mutex_);
  const std::string_view words = error.what();
  const bool is_exit = words.starts_with(kGlobalExit);
  // Said first, because the launcher may end this process as soon as the others have gone.
  if (!is_exit) fmt::print(stderr, "cnuas: PE {} stops: {}\n", number(), words);
  mesh_.announce(ccl::JobError::from(error));
  end_process(is_exit ? std::atoi(&words[kGlobalExit.size()]) : 1);
}

}  // namespace cnuas::gpu::shmem
