#include "gpu/rack/accelerator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "gpu/engine/address_space.h"

namespace cnuas::gpu::rack {

Accelerator::Accelerator(std::uint64_t bytes, std::array<User, kMaxUsers>& users, std::string link_socket,
                         std::uint64_t aperture)
    : bytes_(bytes),
      users_(users),
      link_socket_(std::move(link_socket)),
      aperture_(aperture),
      file_(os::checked(memfd_create("cnuas-gpu-memory", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                        "make device memory")),
      extents_(bytes) {
  os::checked(ftruncate(file_.get(), static_cast<off_t>(bytes)), "size device memory");
  // A program that shrank it would kill the others with SIGBUS.
  os::checked(fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
              "seal device memory");
}

std::unique_ptr<Accelerator::Tenant> Accelerator::admit(std::uint32_t pid, std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto line = static_cast<std::uint32_t>(std::find(line_taken_.begin(), line_taken_.end(), false) -
                                               line_taken_.begin());
  if (line == kMaxUsers) return nullptr;
  line_taken_[line] = true;
  User& user = *new (&users_[line]) User{};
  name.copy(user.name.data(), user.name.size());
  user.pid = pid;
  return std::make_unique<Tenant>(*this, line);
}

Accelerator::Tenant::~Tenant() {
  while (!held_.empty()) give_back(held_.begin()->first);
  const std::lock_guard lock(accelerator_.mutex_);
  user().pid = 0;
  accelerator_.line_taken_[line_] = false;
}

std::optional<std::uint64_t> Accelerator::Tenant::take(std::uint64_t bytes) {
  const std::lock_guard lock(accelerator_.mutex_);
  const std::optional<std::uint64_t> offset = accelerator_.extents_.take(bytes);
  if (offset)
    user().bytes +=
        held_.emplace(*offset, round_up(std::max<std::uint64_t>(bytes, 1), kAllocationAlignment))->second;
  return offset;
}

bool Accelerator::Tenant::give_back(std::uint64_t offset) {
  const std::lock_guard lock(accelerator_.mutex_);
  const auto held = held_.extract(offset);
  if (!held) return false;
  user().bytes -= held.mapped();
  if (const auto shared = accelerator_.published_.find(offset); shared != accelerator_.published_.end()) {
    if (held.mapped() != 0) accelerator_.offsets_by_key_.erase(shared->second.key);
    if (--shared->second.holders != 0) return true;
    accelerator_.published_.erase(shared);
  }
  // This returns the pages to the machine, and leaves the next tenant only zeros.
  if (const std::optional<Extents::Extent> gap = accelerator_.extents_.give_back(offset)) {
    fallocate(accelerator_.file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(gap->offset), static_cast<off_t>(gap->bytes));
  }
  return true;
}

std::optional<std::uint64_t> Accelerator::Tenant::publish(std::uint64_t offset, std::uint64_t proposal) {
  const std::lock_guard lock(accelerator_.mutex_);
  if (!held_.contains(offset)) return std::nullopt;
  const auto [shared, is_new] = accelerator_.published_.try_emplace(offset, Published{proposal});
  if (is_new) accelerator_.offsets_by_key_[proposal] = offset;
  return shared->second.key;
}

std::optional<std::uint64_t> Accelerator::Tenant::borrow(std::uint64_t key) {
  const std::lock_guard lock(accelerator_.mutex_);
  const auto found = accelerator_.offsets_by_key_.find(key);
  if (found == accelerator_.offsets_by_key_.end()) return std::nullopt;
  ++accelerator_.published_.at(found->second).holders;
  return held_.emplace(found->second, 0)->first;
}

std::uint64_t Accelerator::Tenant::free_bytes() {
  const std::lock_guard lock(accelerator_.mutex_);
  return accelerator_.extents_.free_bytes();
}

std::shared_ptr<std::byte> Accelerator::Tenant::allocate(std::uint64_t bytes) {
  std::unique_lock lock(accelerator_.mutex_);
  if (!accelerator_.mapping_) accelerator_.mapping_ = map_memory(accelerator_.bytes_, accelerator_.file());
  std::byte* start = accelerator_.mapping_.get();
  lock.unlock();
  const std::optional<std::uint64_t> offset = start != nullptr ? take(bytes) : std::nullopt;
  if (!offset) return nullptr;
  return {start + *offset, [this, start](std::byte* memory) { give_back(memory - start); }};
}

std::optional<std::uint64_t> Accelerator::Tenant::bus_address(const std::byte* byte) {
  const std::lock_guard lock(accelerator_.mutex_);
  const std::uint64_t offset =
      reinterpret_cast<std::uintptr_t>(byte) - reinterpret_cast<std::uintptr_t>(accelerator_.mapping_.get());
  return accelerator_.mapping_ && offset < accelerator_.bytes_
             ? std::optional(accelerator_.aperture_ + offset)
             : std::nullopt;
}

void Accelerator::Tenant::note_work(bool starts) {
  const std::lock_guard lock(accelerator_.mutex_);
  user().note_work(starts);
}

}  // namespace cnuas::gpu::rack
