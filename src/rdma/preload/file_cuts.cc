#include "rdma/preload/file_cuts.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace cnuas::rdma::preload {
namespace {

using host::kPageSize;
using Cut = std::optional<FileCut>;

constexpr std::uint64_t kEndOfOffsets = std::uint64_t{1} << 63;

// Of the bytes from `start` to `end`.
Cut cut_of(const struct stat& status, std::uint64_t start, std::uint64_t end) {
  if (!S_ISREG(status.st_mode) || start >= static_cast<std::uint64_t>(status.st_size)) return std::nullopt;
  return FileCut{{{status.st_dev, status.st_ino},
                  {(start + kPageSize - 1) / kPageSize * kPageSize, end / kPageSize * kPageSize}},
                 end == kEndOfOffsets};
}

Cut cut_by_descriptor(std::uint64_t fd, std::uint64_t start, std::uint64_t end, int forbidding_seals) {
  struct stat status;
  if (raw_call(SYS_fstat, fd, &status) != 0 || (raw_call(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
    return std::nullopt;
  const std::int64_t seals = raw_call(SYS_fcntl, fd, F_GET_SEALS);
  return seals > 0 && (seals & forbidding_seals) != 0 ? std::nullopt : cut_of(status, start, end);
}

Cut cut_by_name(std::int64_t directory, std::uint64_t path, std::uint64_t length) {
  struct stat status;
  if (raw_call(SYS_newfstatat, directory, path, &status, 0) != 0 ||
      raw_call(SYS_faccessat, directory, path, W_OK) != 0) {
    return std::nullopt;
  }
  return cut_of(status, length, kEndOfOffsets);
}

Cut cut_by_opening(std::int64_t directory, std::uint64_t path, std::uint64_t flags) {
  const bool truncates = (flags & (O_TRUNC | O_EXCL | O_PATH | O_DIRECTORY)) == O_TRUNC;
  return truncates ? cut_by_name(directory, path, 0) : std::nullopt;
}

}  // namespace

Cut cut_made_by(const RawCall& call) {
  const std::uint64_t* argument = call.arguments;
  switch (call.number) {
    case SYS_ftruncate: return cut_by_descriptor(argument[0], argument[1], kEndOfOffsets, F_SEAL_SHRINK);
    case SYS_truncate: return cut_by_name(AT_FDCWD, argument[0], argument[1]);
    case SYS_creat: return cut_by_name(AT_FDCWD, argument[0], 0);
    case SYS_open: return cut_by_opening(AT_FDCWD, argument[0], argument[1]);
    case SYS_openat: return cut_by_opening(static_cast<int>(argument[0]), argument[1], argument[2]);
    case SYS_fallocate:
      if (static_cast<int>(argument[1]) != (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE) ||
          argument[3] >= kEndOfOffsets - argument[2]) {
        return std::nullopt;
      }
      return cut_by_descriptor(argument[0], argument[2], argument[2] + argument[3],
                               F_SEAL_WRITE | F_SEAL_FUTURE_WRITE);
    default: return std::nullopt;
  }
}

}  // namespace cnuas::rdma::preload
