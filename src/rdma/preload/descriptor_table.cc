#include "rdma/preload/descriptor_table.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace cnuas::rdma::preload::descriptor_table {

constinit std::array<OpenFile*, kSize> files{};

namespace {

// A program that has closed its standard streams must not print into our socket.
constexpr int kLowestHidden = 3;

constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
constinit std::atomic<unsigned> used_size = 0;
constinit std::atomic<pid_t> owner = 0;

class Lock {
 public:
  Lock() { pthread_mutex_lock(&mutex); }
  Lock(const Lock&) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex); }

 private:
  KeepErrno keep_errno_;
  NoCancellation no_cancellation_;
};

// A child of vfork() has descriptors of its own but its parent's memory, so it must leave the table alone.
bool table_is_ours() { return getpid() == owner; }

void set_entry(int fd, OpenFile* file) { std::atomic_ref<OpenFile*>{files[fd]}.store(file); }

std::atomic<int>* role_of(int fd) {
  OpenFile* file = peek(fd);
  if (file == nullptr) return nullptr;
  for (std::atomic<int>* role : file->hidden()) {
    if (*role == fd) return role;
  }
  return nullptr;
}

void drop_hidden(std::atomic<int>& role) {
  const int fd = role.exchange(-1);
  if (fd < 0) return;
  set_entry(fd, nullptr);
  CNUAS_NEXT(close)(fd);
}

void free_if_unused(OpenFile& file) {
  if (file.descriptors > 0 || file.calls_in_progress > 0) return;
  for (std::atomic<int>* role : file.hidden()) drop_hidden(*role);
  file.destroy();
}

void forget(int fd) {
  OpenFile* file = peek(fd);
  if (file == nullptr) return;
  std::atomic<int>* role = role_of(fd);
  set_entry(fd, nullptr);
  if (role != nullptr) {
    *role = -1;
  } else {
    --file->descriptors;
    free_if_unused(*file);
  }
}

// The child has none of the threads that were in mid-call, and its memory is not what was registered.
void start_afresh_in_child() {
  const KeepErrno keep;
  owner = getpid();
  for (int fd = 0; fd < static_cast<int>(used_size); ++fd) {
    if (OpenFile* file = peek(fd)) {
      drop_hidden(file->memory_socket);
      file->calls_in_progress = 0;
      free_if_unused(*file);
    }
  }
  pthread_mutex_unlock(&mutex);
}

void follow_forks() {
  owner = getpid();
  pthread_atfork([] { pthread_mutex_lock(&mutex); }, [] { pthread_mutex_unlock(&mutex); },
                 start_afresh_in_child);
}

bool enter(int fd, OpenFile& file) {
  if (static_cast<unsigned>(fd) >= kSize) return false;
  forget(fd);
  used_size = std::max<unsigned>(used_size, fd + 1);
  set_entry(fd, &file);
  return true;
}

bool enter_hidden(int fd, OpenFile& file, std::atomic<int>& role) {
  if (enter(fd, file)) {
    role = fd;
    return true;
  }
  CNUAS_NEXT(close)(fd);
  return false;
}

ino_t inode_of(int fd) {
  struct stat status {};
  CNUAS_NEXT(fstat)(fd, &status);
  return status.st_ino;
}

}  // namespace

bool add(int fd, OpenFile& file) {
  pthread_once(&fork_handlers_once, follow_forks);
  const Lock lock;
  file.inode = inode_of(fd);
  if (!enter(fd, file)) return false;
  ++file.descriptors;
  return true;
}

bool hide(int fd, OpenFile& file, std::atomic<int>& role) {
  pthread_once(&fork_handlers_once, follow_forks);
  const Lock lock;
  if (fd >= 0 && fd < kLowestHidden) {
    const int low = fd;
    fd = CNUAS_NEXT(fcntl)(low, F_DUPFD_CLOEXEC, kLowestHidden);
    CNUAS_NEXT(close)(low);
  }
  return enter_hidden(fd, file, role);
}

void close_hidden(std::atomic<int>& role) {
  const Lock lock;
  drop_hidden(role);
}

void discard(OpenFile& file) {
  const Lock lock;
  free_if_unused(file);
}

FileInUse::FileInUse(int fd) : fd_(fd) {
  if (peek(fd) == nullptr) return;
  pthread_mutex_lock(&mutex);
  file_ = role_of(fd) == nullptr ? peek(fd) : nullptr;
  if (file_ != nullptr) ++file_->calls_in_progress;
  pthread_mutex_unlock(&mutex);
}

FileInUse::~FileInUse() {
  if (file_ == nullptr) return;
  pthread_mutex_lock(&mutex);
  --file_->calls_in_progress;
  free_if_unused(*file_);
  pthread_mutex_unlock(&mutex);
}

bool FileInUse::confirm() {
  if (file_ == nullptr) return false;
  if (inode_of(fd_) == file_->inode) return true;
  if (table_is_ours()) {
    const Lock lock;
    if (peek(fd_) == file_) forget(fd_);
  }
  return false;
}

bool is_hidden(int fd) {
  if (peek(fd) == nullptr || !table_is_ours()) return false;
  const Lock lock;
  return role_of(fd) != nullptr;
}

void before_closing(int fd) {
  if (peek(fd) == nullptr || !table_is_ours()) return;
  const Lock lock;
  forget(fd);
}

void before_replacing(int fd) {
  if (peek(fd) == nullptr || !table_is_ours()) return;
  const Lock lock;
  std::atomic<int>* role = role_of(fd);
  if (role == nullptr) return;
  OpenFile& file = *peek(fd);
  forget(fd);
  enter_hidden(CNUAS_NEXT(fcntl)(fd, F_DUPFD_CLOEXEC, kLowestHidden), file, *role);
  CNUAS_NEXT(close)(fd);
}

void after_duplicating(int original, int copy) {
  if (copy < 0 || peek(original) == peek(copy) || !table_is_ours()) return;
  const Lock lock;
  forget(copy);
  OpenFile* file = role_of(original) == nullptr ? peek(original) : nullptr;
  if (file != nullptr && enter(copy, *file)) ++file->descriptors;
}

int close_all_but_hidden(unsigned first, unsigned last, int (*close_span)(unsigned, unsigned)) {
  if (first >= used_size || first > last || !table_is_ours()) return close_span(first, last);
  int error = 0;
  {
    const Lock lock;
    const int end = static_cast<int>(std::min(last, used_size - 1)) + 1;
    for (int fd = static_cast<int>(first); fd < end; ++fd) {
      if (peek(fd) == nullptr || role_of(fd) != nullptr) continue;
      forget(fd);
      CNUAS_NEXT(close)(fd);
    }
    for (int fd = static_cast<int>(first); fd < end; ++fd) {
      if (peek(fd) == nullptr) continue;
      if (first < static_cast<unsigned>(fd) && close_span(first, fd - 1) != 0) error = errno;
      first = fd + 1;
    }
    if (first <= last && close_span(first, last) != 0) error = errno;
  }
  return to_libc(-error);
}

}  // namespace cnuas::rdma::preload::descriptor_table
