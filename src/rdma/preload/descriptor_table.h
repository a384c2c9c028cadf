// Which descriptors stand for devices, and which are the shim's own and must survive the program's closing.
#pragma once

#include <array>
#include <atomic>

#include "rdma/preload/interpose.h"
#include "rdma/preload/open_file.h"

namespace cnuas::rdma::preload::descriptor_table {

// Linux's usual ceiling. Pages of the table that are never written cost nothing.
inline constexpr unsigned kSize = 1 << 20;
extern constinit std::array<OpenFile*, kSize> files;

// All that a call on any other descriptor pays. The file lasts only while the program keeps `fd` open.
inline OpenFile* peek(int fd) {
  return static_cast<unsigned>(fd) < kSize ? std::atomic_ref(files[fd]).load(std::memory_order_acquire)
                                           : nullptr;
}

// Makes `fd` the program's descriptor for the file. False if its number is too high.
bool add(int fd, OpenFile& file);
// Takes `fd` over as one of file.hidden(). False, and `fd` is closed, if it cannot.
bool hide(int fd, OpenFile& file, std::atomic<int>& role);
void close_hidden(std::atomic<int>& role);
// For a file that was never added.
void discard(OpenFile& file);

// Keeps the file behind one of the program's descriptors alive for the length of a call, which cannot be
// cancelled and leaves errno alone. Nothing may wait for long while it holds one.
class FileInUse {
 public:
  explicit FileInUse(int fd);
  FileInUse(const FileInUse&) = delete;
  ~FileInUse();

  explicit operator bool() const { return file_ != nullptr; }
  OpenFile& operator*() const { return *file_; }
  OpenFile* operator->() const { return file_; }

  // False if the descriptor was closed behind our back, as fclose() does, and is now something else.
  bool confirm();

 private:
  KeepErrno keep_errno_;
  NoCancellation no_cancellation_;
  int fd_;
  OpenFile* file_ = nullptr;
};

// These follow the program's own calls.
bool is_hidden(int fd);
void before_closing(int fd);
void before_replacing(int fd);
void after_duplicating(int original, int copy);
// Like close_range(2) without flags, but it spares the hidden descriptors of files that stay open.
int close_all_but_hidden(unsigned first, unsigned last, int (*close_span)(unsigned, unsigned));

}  // namespace cnuas::rdma::preload::descriptor_table
