// Every libc function that takes a path, sent into the blade's directory for the RDMA parts of /sys and /dev.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "os/pci_layout.h"
#include "rdma/preload/blade.h"
#include "rdma/preload/device.h"
#include "rdma/preload/interpose.h"

namespace cnuas::rdma::preload {
namespace {

// What follows `pattern` in `path`, or null if it does not start so. A slash in the pattern matches several.
const char* after(const char* path, std::string_view pattern) {
  for (const char wanted : pattern) {
    if (*path++ != wanted) return nullptr;
    while (wanted == '/' && *path == '/') ++path;
  }
  return path;
}

bool is_within(const char* path, std::string_view directory) {
  const char* rest = after(path, directory);
  return rest != nullptr && (*rest == '\0' || *rest == '/');
}

bool is_our_bus(const char* path, std::string_view start) {
  const char* rest = after(path, start);
  return rest != nullptr && after(rest, os::kPciDomainText) != nullptr;
}

bool belongs_to_a_blade(const char* path) {
  if (const char* name = after(path, "/sys/class/")) {
    return after(name, "infiniband") != nullptr || after(name, "net/cnuas") != nullptr ||
           is_within(name, "misc/rdma_cm") || is_our_bus(name, "pci_bus/");
  }
  if (const char* name = after(path, "/sys/")) {
    return is_our_bus(name, "devices/pci") || is_our_bus(name, "bus/pci/devices/") ||
           is_within(name, "module/nvidia_peermem") || is_within(name, "kernel/mm/memory_peers");
  }
  return is_within(path, "/dev/infiniband") || is_within(path, "/proc/sys/kernel/random/boot_id");
}

bool is_emulated(const char* path) {
  return path != nullptr && belongs_to_a_blade(path) && blade_root() != nullptr;
}

// The path to give the kernel. It lasts to the end of the expression that makes it.
class RealPath {
 public:
  explicit RealPath(const char* path) : path_(path) {
    if (!is_emulated(path)) return;
    // A path that is too long fills the buffer without ending, and the kernel refuses it as such.
    char* end = stpcpy(buffer_.data(), blade_root());
    std::memcpy(end, path, std::min<std::size_t>(std::strlen(path) + 1, &buffer_.back() - end));
    buffer_.back() = '\0';
    path_ = buffer_.data();
  }
  operator const char*() const { return path_; }

 private:
  const char* path_;
  std::array<char, PATH_MAX + 1> buffer_;
};

// "uverbs0", if that is what opening `path` with these flags would reach.
const char* device_named_by(const char* path, int flags) {
  if (!is_emulated(path) || (flags & (O_PATH | O_DIRECTORY)) != 0) return nullptr;
  const char* name = after(path, "/dev/infiniband/");
  return name != nullptr && *name != '\0' && *name != '.' ? name : nullptr;
}

template <typename Open>
int open_path(const char* path, int flags, Open open_real) {
  const char* device = device_named_by(path, flags);
  if (device == nullptr) return open_real(RealPath(path));
  if (CNUAS_NEXT(access)(RealPath(path), F_OK) != 0) return -1;
  return to_libc(open_device(device, flags));
}

mode_t mode_argument(int flags, va_list arguments) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

// Takes the blade's directory off the front of what realpath() found, if we would put it back.
char* as_program_sees(const char* asked, char* resolved) {
  if (resolved == nullptr || !is_emulated(asked)) return resolved;
  const KeepErrno keep;
  Path root;
  if (CNUAS_NEXT(realpath)(blade_root(), root.data()) == nullptr) return resolved;
  const char* rest = after(resolved, root.data());
  if (is_emulated(rest)) std::memmove(resolved, rest, std::strlen(rest) + 1);
  return resolved;
}

// glob() reads directories by calls inside libc, unless it is given functions to use.
template <typename Glob, typename Results>
int glob_through_us(Glob real_glob, const char* pattern, int flags, int (*on_error)(const char*, int),
                    Results* results) {
  if ((flags & GLOB_ALTDIRFUNC) != 0 || !is_emulated(pattern)) {
    return real_glob(pattern, flags, on_error, results);
  }
  // The two kinds of results differ only in the names of their types.
  auto* plain = reinterpret_cast<glob_t*>(results);
  plain->gl_opendir = [](const char* path) -> void* { return opendir(path); };
  plain->gl_readdir = [](void* directory) { return readdir(static_cast<DIR*>(directory)); };
  plain->gl_closedir = [](void* directory) { closedir(static_cast<DIR*>(directory)); };
  plain->gl_stat = stat;
  plain->gl_lstat = lstat;
  return real_glob(pattern, flags | GLOB_ALTDIRFUNC, on_error, results);
}

}  // namespace
}  // namespace cnuas::rdma::preload

using namespace cnuas::rdma::preload;

// Each of these macros defines one function under the name that it is given. Names with 64 are for programs
// built with large-file support, those with _2 and _chk for fortified ones, and those with __x for ones built
// against glibc before 2.33.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CNUAS_OPEN(name, parameters, ...)                                                           \
  CNUAS_INTERPOSE int name parameters {                                                             \
    va_list arguments;                                                                              \
    va_start(arguments, flags);                                                                     \
    const mode_t mode = mode_argument(flags, arguments);                                            \
    va_end(arguments);                                                                              \
    return open_path(path, flags, [&](const char* real) { return CNUAS_NEXT(name)(__VA_ARGS__); }); \
  }
#define CNUAS_FORTIFIED_OPEN(name, parameters, ...)                                                 \
  CNUAS_INTERPOSE int name parameters {                                                             \
    return open_path(path, flags, [&](const char* real) { return CNUAS_NEXT(name)(__VA_ARGS__); }); \
  }
#define CNUAS_REDIRECT(Result, name, parameters, ...) \
  CNUAS_INTERPOSE Result name parameters {            \
    const RealPath real(path);                        \
    return CNUAS_NEXT(name)(__VA_ARGS__);             \
  }
// An empty path means the descriptor itself, which may be a device.
#define CNUAS_STAT_AT(name, parameters, ...)                                            \
  CNUAS_INTERPOSE int name parameters noexcept {                                        \
    const RealPath real(path);                                                          \
    const int result = CNUAS_NEXT(name)(__VA_ARGS__);                                   \
    if (result == 0 && (path == nullptr || *path == '\0')) show_as_device(at, *status); \
    return result;                                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

CNUAS_OPEN(open, (const char* path, int flags, ...), real, flags, mode)
CNUAS_OPEN(open64, (const char* path, int flags, ...), real, flags, mode)
CNUAS_OPEN(openat, (int at, const char* path, int flags, ...), at, real, flags, mode)
CNUAS_OPEN(openat64, (int at, const char* path, int flags, ...), at, real, flags, mode)
CNUAS_FORTIFIED_OPEN(__open_2, (const char* path, int flags), real, flags)
CNUAS_FORTIFIED_OPEN(__open64_2, (const char* path, int flags), real, flags)
CNUAS_FORTIFIED_OPEN(__openat_2, (int at, const char* path, int flags), at, real, flags)
CNUAS_FORTIFIED_OPEN(__openat64_2, (int at, const char* path, int flags), at, real, flags)

using Stat = struct stat;
using Stat64 = struct stat64;
using Keep = int (*)(const dirent*);
using Keep64 = int (*)(const dirent64*);
using Order = int (*)(const dirent**, const dirent**);
using Order64 = int (*)(const dirent64**, const dirent64**);

// clang-format off
CNUAS_REDIRECT(FILE*, fopen, (const char* path, const char* mode), real, mode)
CNUAS_REDIRECT(FILE*, fopen64, (const char* path, const char* mode), real, mode)
CNUAS_REDIRECT(FILE*, freopen, (const char* path, const char* mode, FILE* file), real, mode, file)
CNUAS_REDIRECT(FILE*, freopen64, (const char* path, const char* mode, FILE* file), real, mode, file)

CNUAS_REDIRECT(DIR*, opendir, (const char* path), real)
CNUAS_REDIRECT(int, chdir, (const char* path) noexcept, real)
CNUAS_REDIRECT(int, scandir, (const char* path, dirent*** list, Keep keep, Order order), real, list, keep, order)
CNUAS_REDIRECT(int, scandir64, (const char* path, dirent64*** list, Keep64 keep, Order64 order),
               real, list, keep, order)
CNUAS_REDIRECT(int, scandirat, (int at, const char* path, dirent*** list, Keep keep, Order order),
               at, real, list, keep, order)
CNUAS_REDIRECT(int, scandirat64, (int at, const char* path, dirent64*** list, Keep64 keep, Order64 order),
               at, real, list, keep, order)

CNUAS_REDIRECT(int, stat, (const char* path, Stat* status) noexcept, real, status)
CNUAS_REDIRECT(int, stat64, (const char* path, Stat64* status) noexcept, real, status)
CNUAS_REDIRECT(int, lstat, (const char* path, Stat* status) noexcept, real, status)
CNUAS_REDIRECT(int, lstat64, (const char* path, Stat64* status) noexcept, real, status)
CNUAS_REDIRECT(int, __xstat, (int abi, const char* path, Stat* status) noexcept, abi, real, status)
CNUAS_REDIRECT(int, __xstat64, (int abi, const char* path, Stat64* status) noexcept, abi, real, status)
CNUAS_REDIRECT(int, __lxstat, (int abi, const char* path, Stat* status) noexcept, abi, real, status)
CNUAS_REDIRECT(int, __lxstat64, (int abi, const char* path, Stat64* status) noexcept, abi, real, status)
CNUAS_STAT_AT(fstatat, (int at, const char* path, Stat* status, int flags), at, real, status, flags)
CNUAS_STAT_AT(fstatat64, (int at, const char* path, Stat64* status, int flags), at, real, status, flags)
CNUAS_STAT_AT(__fxstatat, (int abi, int at, const char* path, Stat* status, int flags),
              abi, at, real, status, flags)
CNUAS_STAT_AT(__fxstatat64, (int abi, int at, const char* path, Stat64* status, int flags),
              abi, at, real, status, flags)
CNUAS_STAT_AT(statx, (int at, const char* path, int flags, unsigned mask, struct statx* status),
              at, real, flags, mask, status)
CNUAS_REDIRECT(int, statfs, (const char* path, struct statfs* status) noexcept, real, status)
CNUAS_REDIRECT(int, statfs64, (const char* path, struct statfs64* status) noexcept, real, status)
CNUAS_REDIRECT(int, statvfs, (const char* path, struct statvfs* status) noexcept, real, status)
CNUAS_REDIRECT(int, statvfs64, (const char* path, struct statvfs64* status) noexcept, real, status)

CNUAS_REDIRECT(int, access, (const char* path, int mode) noexcept, real, mode)
CNUAS_REDIRECT(int, eaccess, (const char* path, int mode) noexcept, real, mode)
CNUAS_REDIRECT(int, euidaccess, (const char* path, int mode) noexcept, real, mode)
CNUAS_REDIRECT(int, faccessat, (int at, const char* path, int mode, int flags) noexcept, at, real, mode, flags)

CNUAS_REDIRECT(ssize_t, readlink, (const char* path, char* to, size_t size) noexcept, real, to, size)
CNUAS_REDIRECT(ssize_t, readlinkat, (int at, const char* path, char* to, size_t size) noexcept, at, real, to, size)
CNUAS_REDIRECT(ssize_t, __readlink_chk, (const char* path, char* to, size_t size, size_t room) noexcept,
               real, to, size, room)
CNUAS_REDIRECT(ssize_t, __readlinkat_chk, (int at, const char* path, char* to, size_t size, size_t room) noexcept,
               at, real, to, size, room)

CNUAS_REDIRECT(ssize_t, getxattr, (const char* path, const char* name, void* to, size_t size) noexcept,
               real, name, to, size)
CNUAS_REDIRECT(ssize_t, lgetxattr, (const char* path, const char* name, void* to, size_t size) noexcept,
               real, name, to, size)
CNUAS_REDIRECT(ssize_t, listxattr, (const char* path, char* to, size_t size) noexcept, real, to, size)
CNUAS_REDIRECT(ssize_t, llistxattr, (const char* path, char* to, size_t size) noexcept, real, to, size)
// clang-format on

CNUAS_INTERPOSE char* canonicalize_file_name(const char* path) noexcept {
  return as_program_sees(path, CNUAS_NEXT(canonicalize_file_name)(RealPath(path)));
}

CNUAS_INTERPOSE char* realpath(const char* path, char* resolved) noexcept {
  // Before glibc 2.36 dlsym() finds the oldest realpath(), which refuses to allocate.
  if (resolved == nullptr) return canonicalize_file_name(path);
  return as_program_sees(path, CNUAS_NEXT(realpath)(RealPath(path), resolved));
}

CNUAS_INTERPOSE char* __realpath_chk(const char* path, char* resolved, size_t room) noexcept {
  return as_program_sees(path, CNUAS_NEXT(__realpath_chk)(RealPath(path), resolved, room));
}

CNUAS_INTERPOSE int glob(const char* pattern, int flags, int (*on_error)(const char*, int),
                         glob_t* results) noexcept {
  return glob_through_us(CNUAS_NEXT(glob), pattern, flags, on_error, results);
}

CNUAS_INTERPOSE int glob64(const char* pattern, int flags, int (*on_error)(const char*, int),
                           glob64_t* results) noexcept {
  return glob_through_us(CNUAS_NEXT(glob64), pattern, flags, on_error, results);
}
