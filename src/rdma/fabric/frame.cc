#include "rdma/fabric/frame.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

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

  std::uint8_t* take() {
    if (free_.empty()) return new std::uint8_t[buffer_size_];
    std::uint8_t* buffer = free_.back();
    free_.pop_back();
    return buffer;
  }

  void give_back(std::uint8_t* buffer) {
    if (free_.size() < kMaxKept) {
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

Frame::Frame(std::size_t size) : data_(pool_for(size).take()), size_(size) {}

Frame::Frame(Bytes bytes) : Frame(bytes.size()) { std::copy(bytes.begin(), bytes.end(), data_); }

void Frame::recycle() { pool_for(size_).give_back(data_); }

}  // namespace cnuas::rdma
