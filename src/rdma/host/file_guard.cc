#include "rdma/host/file_guard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::host {
namespace {

// Each takes one of the 65,530 mappings that Linux allows us.
constexpr int kMostCanaries = 32'768;
int canary_count = 0;

}  // namespace

FileGuard::Canary::Canary(void* mapping, FilePages pages)
    : mapping_(static_cast<char*>(mapping)), length_(pages.offsets.length()), pages_(pages) {
  ++canary_count;
  [[maybe_unused]] const ssize_t size = getrandom(&word_, sizeof word_, 0);
  plant();
}

FileGuard::Canary::~Canary() {
  --canary_count;
  munmap(mapping_, length_);
}

iovec FileGuard::Canary::place() const {
  return {mapping_ + pages_.offsets.length() - kPageSize, sizeof word_};
}

// A plain load or store would raise SIGBUS if the file had been cut short.
void FileGuard::Canary::plant() {
  const iovec from{&word_, sizeof word_}, to = place();
  // Where seccomp forbids the call, we must not take every file to have been cut.
  if (process_vm_writev(getpid(), &from, 1, &to, 1, 0) < 0 && errno != EFAULT) pages_.offsets = {};
}

bool FileGuard::Canary::is_alive() const {
  if (pages_.offsets.empty()) return true;
  std::uint64_t found = ~word_;
  const iovec from = place(), to{&found, sizeof found};
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return found == word_;
}

void FileGuard::Canary::retreat_from(FilePages cut) {
  if (cut.file != pages_.file || cut.offsets.start >= pages_.offsets.end || !is_alive()) return;
  pages_.offsets.end = cut.offsets.start;
  if (!pages_.offsets.empty()) plant();
}

FileGuard::FileGuard(std::shared_ptr<ProcessMemory> process)
    : process_(std::move(process)), own_cuts_(process_->truncations().add([this](FilePages cut) {
        for (Canary& canary : canaries_) canary.retreat_from(cut);
      })) {
  if (canary_count >= kMostCanaries)
    throw VerbError(ENOMEM, "the lab already has {} regions on mapped files; use fewer and larger ones",
                    kMostCanaries);
}

void FileGuard::watch(const os::Fd& file, FilePages pages) {
  const os::Fd readable(
      open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!readable || pages.offsets.empty() || pages.offsets.length() % kPageSize != 0) return;
  void* mapping = mmap(nullptr, pages.offsets.length(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       readable.get(), static_cast<off_t>(pages.offsets.start));
  if (mapping != MAP_FAILED) canaries_.emplace_back(mapping, pages);
}

bool FileGuard::is_whole() {
  is_cut_ = is_cut_ || !std::ranges::all_of(canaries_, &Canary::is_alive);
  return !is_cut_;
}

std::uint64_t FileGuard::read(std::span<const Extent> from, std::span<const iovec> to) {
  return is_whole() ? process_->read(from, to) : 0;
}

std::uint64_t FileGuard::write(std::span<const Extent> to, std::span<const iovec> from) {
  return is_whole() ? process_->write(to, from) : 0;
}

const char* FileGuard::reason_for_fault() const {
  return is_cut_ ? "another process has cut registered pages off the end of their file"
                 : process_->reason_for_fault();
}

}  // namespace cnuas::rdma::host
