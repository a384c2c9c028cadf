#include "rdma/host/queue_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace cnuas::rdma::host {
namespace {

// Linux limits how many mappings a process has, so one holds many rings. Untouched pages cost nothing.
constexpr std::size_t kMappingSize = 64 << 20;

}  // namespace

QueueMemory::QueueMemory()
    : file_(
          os::checked(memfd_create("cnuas-queues", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create queue memory")) {
  os::checked(fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL), "seal queue memory");
}

QueueMemory::~QueueMemory() {
  for (const MutableBytes mapping : mappings_) munmap(mapping.data(), mapping.size());
}

QueueMemory::Block QueueMemory::allocate(std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return {new Place(carve((size + page - 1) / page * page)), [this](const Place* place) {
            fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(place->offset),
                      static_cast<off_t>(place->bytes.size()));
            freed_[place->bytes.size()].push_back(*place);
            delete place;
          }};
}

QueueMemory::Place QueueMemory::carve(std::size_t size) {
  if (std::vector<Place>& freed = freed_[size]; !freed.empty()) {
    const Place place = freed.back();
    freed.pop_back();
    return place;
  }
  if (unused_.bytes.size() < size) {
    const std::size_t growth = std::max(size, kMappingSize);
    os::checked(ftruncate(fd(), static_cast<off_t>(file_size_ + growth)), "grow queue memory");
    void* mapping =
        mmap(nullptr, growth, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), static_cast<off_t>(file_size_));
    if (mapping == MAP_FAILED) os::throw_errno("map queue memory");
    unused_ = {file_size_, mappings_.emplace_back(static_cast<std::uint8_t*>(mapping), growth)};
    file_size_ += growth;
  }
  const Place place{unused_.offset, unused_.bytes.first(size)};
  unused_ = {unused_.offset + size, unused_.bytes.subspan(size)};
  return place;
}

}  // namespace cnuas::rdma::host
