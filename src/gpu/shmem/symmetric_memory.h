// The memory that every PE has a copy of: the symmetric heap, and the program's own globals.
#pragma once

#include <vector>

#include "gpu/device/memory.h"

namespace cnuas::gpu::shmem {

// On the wire an address is the number of an area and an offset in it, as the areas lie elsewhere in each
// process.
class SymmetricMemory {
 public:
  // $SHMEM_SYMMETRIC_SIZE sizes the heap. Throws InputError.
  SymmetricMemory();

  // Nothing, and null, unless one area holds all the bytes.
  std::optional<std::uint64_t> address_of(const void* pointer, std::uint64_t bytes, bool to_write) const;
  std::uint8_t* locate(std::uint64_t address, std::uint64_t bytes) const;

  // The same calls give the same places on every PE. Null if there is no room.
  void* allocate(std::size_t bytes, std::size_t alignment);
  // These throw InputError for what allocate() did not give.
  std::size_t size_of(const void* block) const;
  void release(const void* block);

 private:
  struct Area {
    std::uint8_t* start;
    std::uint64_t bytes;
    bool writable;
  };
  struct Block {
    std::uint64_t extent, bytes;
  };

  std::uint64_t heap_bytes_;
  std::shared_ptr<std::byte> mapping_;
  Extents extents_;
  std::map<const void*, Block> blocks_;
  std::vector<Area> areas_;  // the heap is first
};

}  // namespace cnuas::gpu::shmem
