#include "predict/network/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#ifdef __has_feature
#define CNUAS_HAS_ADDRESS_SANITIZER __has_feature(address_sanitizer)
#endif

namespace cnuas::predict {
namespace {

constexpr std::size_t kHugePage = 2 << 20;
#if CNUAS_HAS_ADDRESS_SANITIZER
constexpr std::size_t kLargestSmallBlock = 0;  // so that AddressSanitizer sees each
#else
constexpr std::size_t kLargestSmallBlock = kHugePage / 8;
#endif

void* take_pages(std::size_t bytes) {
  void* const pages = ::operator new(bytes, std::align_val_t(bytes < kHugePage ? kCacheLine : kHugePage));
  if (bytes >= kHugePage) madvise(pages, bytes, MADV_HUGEPAGE);  // only advice, so it may fail
  return pages;
}

struct SmallBlocks {
  std::mutex mutex;
  std::array<void*, std::bit_width(kHugePage)>
      free{};  // by the logarithm of the size; each points to the next
  std::byte* unused = nullptr;
  std::size_t unused_bytes = 0;
} small_blocks;

std::size_t size_class(std::size_t bytes) { return std::bit_width(std::max(bytes, kCacheLine) - 1); }

}  // namespace

void* take_block(std::size_t bytes) {
  if (bytes > kLargestSmallBlock) return take_pages(bytes);
  const std::scoped_lock lock(small_blocks.mutex);
  if (void*& first = small_blocks.free[size_class(bytes)]; first != nullptr)
    return std::exchange(first, *static_cast<void**>(first));
  const std::size_t size = std::size_t{1} << size_class(bytes);
  if (small_blocks.unused_bytes < size + kCacheLine) {
    small_blocks.unused = static_cast<std::byte*>(take_pages(kHugePage));
    small_blocks.unused_bytes = kHugePage;
  }
  // The odd line keeps the starts of equal blocks out of one another's cache sets.
  const std::size_t taken = size > kCacheLine ? size + kCacheLine : size;
  small_blocks.unused_bytes -= taken;
  return std::exchange(small_blocks.unused, small_blocks.unused + taken);
}

void give_back_block(void* block, std::size_t bytes) {
  if (bytes > kLargestSmallBlock)
    return ::operator delete(block, std::align_val_t(bytes < kHugePage ? kCacheLine : kHugePage));
  const std::scoped_lock lock(small_blocks.mutex);
  *static_cast<void**>(block) = std::exchange(small_blocks.free[size_class(bytes)], block);
}

}  // namespace cnuas::predict
