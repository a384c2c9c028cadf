#include "rdma/host/capabilities.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>

namespace cnuas::rdma::host {

bool is_capable(pid_t process, unsigned capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, process};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0 ||
      (sets[capability / 32].effective >> capability % 32 & 1) == 0)
    return false;
  const std::filesystem::path directory = fmt::format("/proc/{}", process);
  struct stat owner {};
  std::error_code unreadable;
  return (stat(directory.c_str(), &owner) == 0 && owner.st_uid == 0) ||
         std::filesystem::equivalent(directory / "ns/user", "/proc/self/ns/user", unreadable);
}

}  // namespace cnuas::rdma::host
