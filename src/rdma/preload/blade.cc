#include "rdma/preload/blade.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "rdma/host/protocol.h"
#include "rdma/preload/interpose.h"

namespace cnuas::rdma::preload {
namespace {

// A copy, because programs clear their environment or write over it to set their title.
constinit Path root{};
constinit pthread_once_t root_once = PTHREAD_ONCE_INIT;

struct Identity {
  HostName name{};
  std::array<in_addr, kMaxAdapters> addresses{};
  std::size_t adapters = 0;
};
constinit Identity loaded_identity;
constinit pthread_once_t identity_once = PTHREAD_ONCE_INIT;

void load_root() {
  const char* value = std::getenv(host::kBladeRootVariable);
  if (value != nullptr && std::strlen(value) < root.size()) std::strcpy(root.data(), value);
}

void load_identity() {
  read_blade_file("hostname", loaded_identity.name);
  Lines lines(blade_root(), "addresses");
  while (const char* line = lines.next()) {
    std::size_t& count = loaded_identity.adapters;
    if (count < kMaxAdapters && inet_pton(AF_INET, line, &loaded_identity.addresses[count]) == 1) ++count;
  }
}

const Identity& identity() {
  if (blade_root() != nullptr) pthread_once(&identity_once, load_identity);
  return loaded_identity;
}

__attribute__((constructor)) void load_root_before_main() { blade_root(); }

}  // namespace

const char* blade_root() {
  // Sanitizers make calls before libc has set the environment up.
  if (environ != nullptr) pthread_once(&root_once, load_root);
  return root[0] != '\0' ? root.data() : nullptr;
}

const char* blade_name() { return identity().name[0] != '\0' ? identity().name.data() : nullptr; }

std::span<const in_addr> blade_addresses() { return {identity().addresses.data(), identity().adapters}; }

std::span<const in_addr> loopback_addresses() {
  const auto addresses = blade_addresses();
  const bool on_loopback = !addresses.empty() && ntohl(addresses[0].s_addr) >> 24 == IN_LOOPBACKNET;
  return on_loopback ? addresses : addresses.first(0);
}

bool read_blade_file(const char* path, std::span<char> line) {
  Lines lines(blade_root(), path);
  const char* first = lines.next();
  if (first != nullptr) std::snprintf(line.data(), line.size(), "%s", first);
  return first != nullptr;
}

// Goes through a descriptor for the directory, whose own path may be too long for a sockaddr_un.
int connect_on_blade(int fd, const char* name) {
  const int directory = CNUAS_NEXT(open)(blade_root(), O_PATH | O_CLOEXEC);
  if (directory < 0) return -errno;
  sockaddr_un address{.sun_family = AF_UNIX};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
  const bool connected =
      TEMP_FAILURE_RETRY(CNUAS_NEXT(connect)(fd, reinterpret_cast<sockaddr*>(&address), sizeof address)) == 0;
  const int error = errno;
  CNUAS_NEXT(close)(directory);
  if (connected) return 0;
  return error == EACCES ? -EACCES : -ENODEV;
}

Lines::Lines(const char* path) { open(path); }

Lines::Lines(const char* directory, const char* path) {
  Path whole;
  const bool fits =
      directory != nullptr && std::snprintf(whole.data(), whole.size(), "%s/%s", directory, path) < PATH_MAX;
  open(fits ? whole.data() : "");
}

void Lines::open(const char* path) {
  saved_errno_ = errno;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state_);
  file_ = CNUAS_NEXT(fopen)(path, "re");
}

Lines::~Lines() {
  std::free(line_);
  if (file_ != nullptr) std::fclose(file_);
  pthread_setcancelstate(saved_cancel_state_, nullptr);
  errno = saved_errno_;
}

char* Lines::next() {
  if (file_ == nullptr || getline(&line_, &capacity_, file_) < 0) return nullptr;
  line_[std::strcspn(line_, "\n")] = '\0';
  return line_;
}

}  // namespace cnuas::rdma::preload
