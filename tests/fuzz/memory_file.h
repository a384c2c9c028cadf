#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/fd.h"
#include "target.h"

namespace cnuas::fuzz {

// Zeros, which cannot grow.
inline os::Fd make_memory_file(std::size_t size) {
  os::Fd file(memfd_create("memory", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  os::checked(ftruncate(file.get(), static_cast<off_t>(size)), "size a file");
  os::checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW), "seal a file");
  return file;
}

class MappedFile {
 public:
  MappedFile(int file, std::size_t size)
      : bytes_(static_cast<std::uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)),
               size) {
    CNUAS_CHECK(bytes_.data() != MAP_FAILED);
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() { munmap(bytes_.data(), bytes_.size()); }

  MutableBytes bytes() const { return bytes_; }

 private:
  MutableBytes bytes_;
};

}  // namespace cnuas::fuzz
