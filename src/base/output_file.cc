#include "base/output_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>

#include "base/error.h"

namespace cnuas {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferBytes = 1 << 16;
constexpr int kMostLinks = 40;  // as in Linux

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

// os::Fd stands above this library.
struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  int number;
};

// Holds signals back for the few steps in which a file is neither the old one nor the new.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

bool is_open_as(const fs::path& path, int descriptor) {
  struct stat named {
  }, opened{};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// The last name need not exist. Empty for the likes of /dev/fd/3, which stands for an open file and not a
// name.
fs::path follow_links(const std::string& given) {
  fs::path path = fs::absolute(given);
  for (int followed = 0; fs::is_symlink(path); ++followed) {
    if (followed == kMostLinks) throw std::system_error(ELOOP, std::generic_category());
    struct statfs system {};
    if (statfs(path.parent_path().c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) return {};
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

bool link_as(int nameless, const fs::path& name) {
  const std::string handle = fmt::format("/proc/self/fd/{}", nameless);
  return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

// Only a file with a name can replace another, so ours has one for a moment. Its writer holds a lock on it:
// one that is not locked was left by a program that was killed, and makes way.
class PassingName {
 public:
  // Gives the name to `nameless` if that can be done, and otherwise to a new, empty file.
  PassingName(const fs::path& directory, int nameless, mode_t mode) {
    if (nameless >= 0) flock(nameless, LOCK_EX);
    for (int number = 0;; ++number) {
      path_ = directory / fmt::format(".cnuas-{}.partial", number);
      remove_if_abandoned();
      if (nameless >= 0 && link_as(nameless, path_)) return;
      created_.emplace(open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
      if (created_->number < 0 && errno != EEXIST) checked(-1);
      flock(created_->number, LOCK_EX);
      if (is_open_as(path_, created_->number)) return;
      created_.reset();
    }
  }
  ~PassingName() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  // -1 if the nameless file got the name.
  int created() const { return created_ ? created_->number : -1; }
  bool move_to(const fs::path& target) {
    if (std::rename(path_.c_str(), target.c_str()) == 0) path_.clear();
    return path_.empty();
  }

 private:
  void remove_if_abandoned() const {
    const Descriptor left(open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (flock(left.number, LOCK_EX | LOCK_NB) == 0 && is_open_as(path_, left.number)) unlink(path_.c_str());
  }

  fs::path path_;
  std::optional<Descriptor> created_;
};

// NFS has no O_TMPFILE.
int open_nameless(const fs::path& directory) {
  const int file = open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, DEFFILEMODE);
  if (file >= 0) return file;
  return checked(fcntl(PassingName(directory, -1, S_IRUSR | S_IWUSR).created(), F_DUPFD_CLOEXEC, 0));
}

// A network file system reports a full disk only when a descriptor is closed.
void check_written(int file) { checked(close(checked(dup(file)))); }

void copy_contents(int from, int to) {
  off_t done = 0;
  while (checked(TEMP_FAILURE_RETRY(sendfile(to, from, &done, std::size_t{1} << 30))) > 0) continue;
  checked(ftruncate(to, done));
  check_written(to);
}

// False if the new file cannot be made the older one's equal, as when that belongs to somebody else.
bool copy_permissions(const fs::path& older, const struct stat& status, int file) {
  constexpr char kAccessList[] = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(older.c_str(), kAccessList, list.data(), list.size());
  if (size < 0) fremovexattr(file, kAccessList);  // the directory may have handed one down
  return fchown(file, status.st_uid, status.st_gid) == 0 && fchmod(file, status.st_mode & ALLPERMS) == 0 &&
         (size < 0 || fsetxattr(file, kAccessList, list.data(), size, 0) == 0);
}

// `older` is null if there is no such file.
bool replace_by_renaming(int nameless, const fs::path& target, const struct stat* older) {
  if (older != nullptr && (older->st_nlink > 1 || access(target.parent_path().c_str(), W_OK) != 0 ||
                           !copy_permissions(target, *older, nameless)))
    return false;
  // Or a crash could leave the name on an empty file.
  if (older != nullptr) checked(fdatasync(nameless));
  PassingName name(target.parent_path(), nameless, older != nullptr ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (name.created() >= 0) {
    if (older != nullptr && !copy_permissions(target, *older, name.created())) return false;
    copy_contents(nameless, name.created());
  }
  return name.move_to(target);
}

// For a file with hard links or another owner, one that is mounted, and one in a directory that is not ours.
void replace_contents(int nameless, const fs::path& target) {
  const Descriptor file(checked(open(target.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE)));
  // A full disk is found before the first old byte is lost.
  const off_t size = checked(lseek(nameless, 0, SEEK_END));
  if (size > 0 && fallocate(file.number, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP)
    checked(-1);
  copy_contents(nameless, file.number);
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  try {
    open_destination();
  } catch (const std::system_error& error) {
    throw InputError("{}: cannot be written: {}", path_, error.code().message());
  }
}

OutputFile::~OutputFile() { close(file_); }

void OutputFile::open_destination() {
  // Replacing the file to which a stream has been sent would lose what is printed.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!is_open_as(path_, stream) || (fcntl(stream, F_GETFL) & O_ACCMODE) == O_RDONLY) continue;
    file_ = checked(fcntl(stream, F_DUPFD_CLOEXEC, 0));
    return;
  }
  struct stat older {};
  const bool exists = stat(path_.c_str(), &older) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) checked(-1);
  if (!exists || S_ISREG(older.st_mode)) target_ = follow_links(path_);
  if (target_.empty()) {
    file_ = checked(open(path_.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    return;
  }
  if (exists) checked(access(target_.c_str(), W_OK));
  const bool only_file_is_ours = exists && access(target_.parent_path().c_str(), W_OK) != 0;
  file_ = open_nameless(only_file_is_ours ? fs::temp_directory_path() : target_.parent_path());
}

void OutputFile::write(std::string_view bytes) {
  if (unsent_.size() + bytes.size() <= kBufferBytes) {
    unsent_ += bytes;
    return;
  }
  send(unsent_);
  unsent_.clear();
  bytes.size() > kBufferBytes ? send(bytes) : write(bytes);
}

void OutputFile::send(std::string_view bytes) {
  while (!bytes.empty() && error_ == 0) {
    const ssize_t size = TEMP_FAILURE_RETRY(::write(file_, bytes.data(), bytes.size()));
    if (size < 0) error_ = errno;
    if (size > 0) bytes.remove_prefix(static_cast<std::size_t>(size));
  }
}

void OutputFile::flush() {
  send(unsent_);
  unsent_.clear();
  if (error_ != 0) fail(error_);
}

void OutputFile::show_progress() {
  flush();
  if (target_.empty() || access(target_.c_str(), F_OK) == 0) return;
  const fs::path name = target_;
  commit();
  // It may have been copied to its name.
  const int named = open(name.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (named < 0) fail(errno);
  close(std::exchange(file_, named));
}

void OutputFile::commit() {
  flush();
  try {
    check_written(file_);
    if (!target_.empty()) take_name();
  } catch (const std::system_error& error) {
    fail(error.code().value());
  }
}

void OutputFile::take_name() {
  const Uninterrupted uninterrupted;
  struct stat older {};
  const bool exists = stat(target_.c_str(), &older) == 0;
  if (!link_as(file_, target_) && !replace_by_renaming(file_, target_, exists ? &older : nullptr))
    replace_contents(file_, target_);
  flock(file_, LOCK_UN);
  target_.clear();
}

bool OutputFile::remove_older() {
  if (target_.empty()) return false;
  const bool removed = unlink(target_.c_str()) == 0;
  if (!removed && errno != ENOENT) fail(errno);
  return removed;
}

void OutputFile::fail(int error) const {
  throw Failure("{}: could not be written: {}", path_, std::strerror(error));
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void write_each(const std::vector<std::function<void()>>& steps) {
  std::exception_ptr first;
  std::string first_words;
  for (const std::function<void()>& step : steps) {
    try {
      step();
    } catch (const std::exception& error) {
      if (!first) {
        first = std::current_exception();
        first_words = error.what();
      }
      if (first_words != error.what()) std::fprintf(stderr, "cnuas: %s\n", error.what());
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace cnuas
