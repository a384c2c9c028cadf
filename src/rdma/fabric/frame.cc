#include "rdma/fabric/frame.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

// The pool would hide from AddressSanitizer a step past a frame's end, and any use of one that has gone.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(first, size)
#define ASAN_UNPOISON_MEMORY_REGION(first, size)
#endif

namespace cnuas::rdma {
namespace {

// Last in, first out, so that a new frame lands in memory that is still in the cache.
class BufferPool {
 public:
  explicit BufferPool(std::size_t buffer_size) : buffer_size_(buffer_size) {}
  ~BufferPool() {
    for (const std::uint8_t* buffer : free_) delete[] buffer;
  }

  std::size_t buffer_size() const { return buffer_size_; }

  std::uint8_t* take([[maybe_unused]] std::size_t size) {
    if (free_.empty()) give_back(new std::uint8_t[buffer_size_]);
    std::uint8_t* buffer = free_.back();
    free_.pop_back();
    ASAN_UNPOISON_MEMORY_REGION(buffer, size);
    return buffer;
  }

  void give_back(std::uint8_t* buffer) {
    if (free_.size() < kMaxKept) {
      ASAN_POISON_MEMORY_REGION(buffer, buffer_size_);
      free_.push_back(buffer);
    } else {
      delete[] buffer;
    }
  }

 private:
  static constexpr std::size_t kMaxKept = 1024;  // so that a burst does not pin its memory for ever
  std::size_t buffer_size_;
  std::vector<std::uint8_t*> free_;
};

BufferPool& pool_for(std::size_t size) {
  // Acknowledgements and management datagrams; a 1 KiB MTU; a 4 KiB MTU; jumbo frames.
  thread_local BufferPool pools[] = {BufferPool(384), BufferPool(1152), BufferPool(4224),
                                     BufferPool(Frame::kMaxSize)};
  CNUAS_CHECK(size <= Frame::kMaxSize);
  BufferPool* pool = pools;
  while (pool->buffer_size() < size) ++pool;
  return *pool;
}

}  // namespace

Frame::Frame(std::size_t size) : data_(pool_for(size).take(size)), size_(static_cast<std::uint32_t>(size)) {}

Frame::Frame(Bytes bytes) : Frame(bytes.size()) { std::copy(bytes.begin(), bytes.end(), data_); }

void Frame::recycle() { pool_for(size_).give_back(data_); }

}  // namespace cnuas::rdma
