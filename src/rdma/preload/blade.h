// The blade that this process is on, as its directory describes it (see kBladeRootVariable).
#pragma once

#include <netinet/in.h>

#include <array>
#include <climits>
#include <cstdio>
#include <span>

namespace cnuas::rdma::preload {

using Path = std::array<char, PATH_MAX>;
using HostName = std::array<char, HOST_NAME_MAX + 1>;

inline constexpr std::size_t kMaxAdapters = 256;

// Null if the process is on no blade, and then the shim does nothing.
const char* blade_root();
// Null if there is none.
const char* blade_name();
// One for each adapter. The first is the blade's own.
std::span<const in_addr> blade_addresses();
// The same, but empty if the blade has a network of its own, which needs no pretence from us.
std::span<const in_addr> loopback_addresses();

// `path` is relative to the blade's directory. This gives the first line, without its newline.
bool read_blade_file(const char* path, std::span<char> line);

// Connects to a UNIX socket in the blade's directory. Gives 0, or minus an errno.
int connect_on_blade(int fd, const char* name);

// Reads a text file line by line, unseen by the program. A missing file has no lines.
class Lines {
 public:
  explicit Lines(const char* path);
  Lines(const char* directory, const char* path);
  Lines(const Lines&) = delete;
  ~Lines();

  bool is_open() const { return file_ != nullptr; }
  // Without its newline; null at the end. It is the caller's to change until the next call.
  char* next();

 private:
  void open(const char* path);

  int saved_errno_ = 0;
  int saved_cancel_state_ = 0;
  std::FILE* file_ = nullptr;
  char* line_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace cnuas::rdma::preload
