#include "lab/control/blade_environment.h"

#include <elf.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "gpu/rack/protocol.h"
#include "os/private_network.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "rdma/host/protocol.h"

namespace cnuas::lab {
namespace {

namespace fs = std::filesystem;

constexpr char kShimName[] = "libcnuas-preload.so";
constexpr char kPreloadSeparators[] = ": ";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string join_list(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ":" + second;
}

std::string users_own_preloads() {
  const std::string all = environment("LD_PRELOAD");
  std::string kept;
  for (std::size_t start = 0, end = 0; start < all.size(); start = end + 1) {
    end = std::min(all.find_first_of(kPreloadSeparators, start), all.size());
    const std::string library = all.substr(start, end - start);
    if (fs::path(library).filename() != kShimName) kept = join_list(kept, library);
  }
  return kept;
}

// Does nothing if the blade has no network of its own.
void join_blade_network(const std::filesystem::path& blade_root) {
  constexpr int kDoorPatienceMs = 30'000;
  if (!std::filesystem::exists(blade_root / kNetworkSocket)) return;
  const os::Fd door = os::connect_unix(blade_root / kNetworkSocket, SOCK_SEQPACKET);
  pollfd readable{door.get(), POLLIN, 0};
  poll(&readable, 1, kDoorPatienceMs);
  char mark = 0;
  std::vector<os::Fd> namespaces;
  os::receive_with_fds(door.get(), mutable_bytes_of(mark), namespaces);
  if (namespaces.size() != 2)
    throw Failure("the lab did not hand over the blade's network; try `cnuas status`");
  os::enter_private_network(namespaces[0].get(), namespaces[1].get(), blade_root / kSystemHostsFile);
}

// LD_PRELOAD has no quoting, so a shim under "My Projects" is reached through a link in the blade's
// directory.
fs::path preloadable_shim(const fs::path& blade_root) {
  const auto is_plain = [](const fs::path& path) {
    return path.native().find_first_of(kPreloadSeparators) == std::string::npos;
  };
  fs::path shim = find_shim();
  if (is_plain(shim)) return shim;
  fs::path link = blade_root / kShimName;
  if (!is_plain(link)) {
    throw Failure("LD_PRELOAD cannot name {}, whose path has a space or a colon; set {} to a path without",
                  shim.native(), kDirectoryVariable);
  }
  if (symlink(shim.c_str(), link.c_str()) != 0 && errno != EEXIST) os::throw_errno("make " + link.native());
  return link;
}

fs::path find_on_path(const std::string& command) {
  if (command.find('/') != std::string::npos) return command;
  std::istringstream directories(environment("PATH"));
  for (std::string directory; std::getline(directories, directory, ':');) {
    fs::path candidate = fs::path(directory) / command;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return {};
}

template <typename Plain>
bool read_at(std::ifstream& file, std::uint64_t offset, Plain& value) {
  return static_cast<bool>(
      file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value));
}

}  // namespace

fs::path find_daemon() { return os::find_beside_us("cnuasd"); }
fs::path find_shim() { return os::find_beside_us(fs::path("../lib") / kShimName); }

void move_to_blade(const LabDirectory& directory, const std::string& blade) {
  const fs::path root = directory.blade(blade);
  setenv("LD_PRELOAD", join_list(preloadable_shim(root), users_own_preloads()).c_str(), 1);
  setenv(rdma::host::kBladeRootVariable, root.c_str(), 1);
  setenv(gpu::rack::kSocketVariable, (root / kAcceleratorSocket).c_str(), 1);
  setenv(kDirectoryVariable, directory.path().c_str(), 1);
  // AddressSanitizer aborts if any library is loaded before its own. The user's options come later, and win.
  const std::string allow_shim = "verify_asan_link_order=0";
  if (const std::string options = environment("ASAN_OPTIONS");
      options.find(allow_shim) == std::string::npos) {
    setenv("ASAN_OPTIONS", join_list(allow_shim, options).c_str(), 1);
  }
  join_blade_network(root);
}

void leave_blade() {
  unsetenv(rdma::host::kBladeRootVariable);
  unsetenv(gpu::rack::kSocketVariable);
  const std::string kept = users_own_preloads();
  kept.empty() ? unsetenv("LD_PRELOAD") : setenv("LD_PRELOAD", kept.c_str(), 1);
}

std::optional<std::string> why_shim_cannot_reach(const std::string& command) {
  const fs::path path = find_on_path(command);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "is a 32-bit program";
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) return "is set-user-ID";
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!read_at(file, header.e_phoff + index * header.e_phentsize, segment) || segment.p_type == PT_INTERP) {
      return std::nullopt;
    }
  }
  return "is statically linked";
}

std::map<pid_t, std::string> programs_on_blades(const LabDirectory& directory) {
  return os::processes_with_environment(
      fmt::format("{}={}", rdma::host::kBladeRootVariable, directory.blade("").native()));
}

void end_programs_on_blades(const LabDirectory& directory) {
  for (const auto& [process, blade] : programs_on_blades(directory)) kill(process, SIGTERM);
}

}  // namespace cnuas::lab
