// System calls on /dev/infiniband files. Results are the call's, or minus an errno. A call that gives
// nothing was not on a device after all, and is for the real kernel.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <optional>
#include <span>

namespace cnuas::rdma::preload {

int open_device(const char* name, int flags);
std::optional<ssize_t> read_device(int fd, std::span<char> buffer);
std::optional<ssize_t> write_device(int fd, std::span<const char> bytes);
std::optional<ssize_t> control_device(int fd, unsigned long request, void* argument);

// If `fd` is a device, these change what the kernel said about the file that stands for it.
void show_as_device(int fd, struct stat& status);
void show_as_device(int fd, struct stat64& status);
void show_as_device(int fd, struct statx& status);

}  // namespace cnuas::rdma::preload
