#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/bytes.h"
#include "os/fd.h"

namespace cnuas::rdma::host {

// The memfd that one uverbs file shares with its program, handed out in blocks. It is sealed against
// shrinking, so that the program cannot take pages from under us.
class QueueMemory {
 public:
  struct Place {
    std::uint64_t offset = 0;  // in the file
    MutableBytes bytes;
  };
  // Gives its pages back when dropped, which must be before the QueueMemory is.
  using Block = std::shared_ptr<const Place>;

  QueueMemory();
  ~QueueMemory();

  int fd() const { return file_.get(); }
  // The first is at offset 0.
  Block allocate(std::size_t size);

 private:
  Place carve(std::size_t size);

  os::Fd file_;
  std::uint64_t file_size_ = 0;
  std::vector<MutableBytes> mappings_;
  Place unused_;                                     // the end of the last mapping
  std::map<std::size_t, std::vector<Place>> freed_;  // by size; rings come in few sizes
};

}  // namespace cnuas::rdma::host
