#include "gpu/shmem/symmetric_memory.h"

#include <link.h>

#include <bit>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/spelling.h"
#include "gpu/ccl/settings.h"
#include "gpu/engine/address_space.h"

namespace cnuas::gpu::shmem {
namespace {

constexpr unsigned kAreaShift = 48;
constexpr std::uint64_t kLargestAlignment = 1 << 30;

std::uint64_t heap_size() {
  const std::string text = ccl::text_setting("SHMEM_SYMMETRIC_SIZE");
  if (text.empty()) return 1 << 30;
  char* suffix = nullptr;
  const double number = std::strtod(text.c_str(), &suffix);
  const std::size_t power =
      *suffix == '\0' ? 0 : std::string_view("?kmgt").find(static_cast<char>(std::tolower(*suffix)));
  const double bytes = number * std::pow(1024, power);
  if (suffix == text.c_str() || !(bytes >= 0 && bytes <= 0x1p44))
    throw InputError("SHMEM_SYMMETRIC_SIZE is {}; give bytes, or such as 512M or 1.5G, up to 16T",
                     quote_word(text));
  return round_up(static_cast<std::uint64_t>(std::ceil(bytes)), kAllocationAlignment);
}

}  // namespace

SymmetricMemory::SymmetricMemory()
    : heap_bytes_(heap_size()),
      mapping_(map_memory(heap_bytes_ + kLargestAlignment, -1)),
      extents_(heap_bytes_) {
  if (!mapping_) throw InputError("there is no room for the symmetric heap; lower SHMEM_SYMMETRIC_SIZE");
  const std::uint64_t start = round_up(reinterpret_cast<std::uintptr_t>(mapping_.get()), kLargestAlignment);
  areas_.push_back({reinterpret_cast<std::uint8_t*>(start), heap_bytes_, true});
  // The first object is the program itself.
  const auto add_segments = [](dl_phdr_info* program, std::size_t, void* areas) {
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      static_cast<std::vector<Area>*>(areas)->push_back(
          {reinterpret_cast<std::uint8_t*>(program->dlpi_addr + segment.p_vaddr), segment.p_memsz,
           (segment.p_flags & PF_W) != 0});
    }
    return 1;
  };
  dl_iterate_phdr(add_segments, &areas_);
}

std::optional<std::uint64_t> SymmetricMemory::address_of(const void* pointer, std::uint64_t bytes,
                                                         bool to_write) const {
  for (std::uint64_t number = 0; number < areas_.size(); ++number) {
    const Area& area = areas_[number];
    const std::uint64_t offset =
        reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(area.start);
    if (offset < area.bytes && bytes <= area.bytes - offset && (area.writable || !to_write))
      return number << kAreaShift | offset;
  }
  return std::nullopt;
}

std::uint8_t* SymmetricMemory::locate(std::uint64_t address, std::uint64_t bytes) const {
  const std::uint64_t number = address >> kAreaShift, offset = address - (number << kAreaShift);
  if (number >= areas_.size() || offset > areas_[number].bytes || bytes > areas_[number].bytes - offset)
    return nullptr;
  return areas_[number].start + offset;
}

void* SymmetricMemory::allocate(std::size_t bytes, std::size_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > kLargestAlignment || bytes > heap_bytes_) return nullptr;
  const std::optional<std::uint64_t> extent =
      extents_.take(bytes + (alignment > kAllocationAlignment ? alignment : 0));
  if (!extent) return nullptr;
  void* block = areas_.front().start + round_up(*extent, alignment);
  blocks_[block] = {*extent, bytes};
  return block;
}

std::size_t SymmetricMemory::size_of(const void* block) const {
  const auto found = blocks_.find(block);
  if (found == blocks_.end())
    throw InputError("{} did not come from shmem_malloc, or has been freed already", block);
  return found->second.bytes;
}

void SymmetricMemory::release(const void* block) {
  size_of(block);
  extents_.give_back(blocks_.extract(block).mapped().extent);
}

}  // namespace cnuas::gpu::shmem
