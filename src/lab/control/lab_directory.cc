#include "lab/control/lab_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <thread>

#include "base/error.h"
#include "os/line_server.h"

namespace cnuas::lab {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// While this file is there, the names in kState are ours to delete. It is made first and removed last.
constexpr char kMarker[] = "cnuas.lab";
constexpr char kLog[] = "cnuasd.log";
constexpr char kControlSocket[] = "control.sock";
constexpr char kCaptureSocket[] = "capture.sock";
constexpr char kHosts[] = "hosts";
constexpr char kBlades[] = "blades";
constexpr char kSwitches[] = "switches";
constexpr char kManagement[] = "manage";
constexpr char kPeerSwitches[] = "cnuaslink";
constexpr std::array kState{kControlSocket, kCaptureSocket, kHosts,       kBlades,
                            kSwitches,      kManagement,    kPeerSwitches};

// `su` and `sudo -E` leave another user's XDG_RUNTIME_DIR in the environment.
fs::path default_path() {
  const char* runtime = std::getenv("XDG_RUNTIME_DIR");
  struct stat status {};
  if (runtime != nullptr && stat(runtime, &status) == 0 && status.st_uid == geteuid()) {
    return fs::path(runtime) / "cnuas";
  }
  return fmt::format("/tmp/cnuas-{}", geteuid());
}

// A link counts as well as what it leads to: whoever owns the link can make it lead elsewhere.
void refuse_if_foreign(const fs::path& path) {
  for (const auto inspect : {lstat, stat}) {
    struct stat status {};
    if (inspect(path.c_str(), &status) != 0) continue;
    if (status.st_uid == geteuid() || (S_ISLNK(status.st_mode) && status.st_uid == 0)) continue;
    throw Failure("{} belongs to another user (uid {}); set {} to a directory of your own", path.native(),
                  status.st_uid, kDirectoryVariable);
  }
}

os::Fd open_directory(const fs::path& path) {
  return os::Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool daemon_answers(const LabDirectory& directory) {
  try {
    os::LineClient(directory.control_socket()).ask("{}", 1s);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void clear_state(const LabDirectory& directory, bool temporary) {
  std::error_code ignored;
  if (holds_lab_state(directory)) {
    for (const char* name : kState) fs::remove_all(directory.path() / name, ignored);
    fs::remove(directory.path() / kMarker, ignored);
  }
  if (temporary) {
    fs::remove(directory.log_file(), ignored);
    fs::remove(directory.path(), ignored);
  }
}

// When a command and its daemon are killed together, as at ctest's timeout, nobody is left to clear up.
// A young directory is spared, since its command may yet want to quote the log.
void clear_abandoned_temporaries(const fs::path& prefix) {
  constexpr std::time_t kYouthSeconds = 60;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix.parent_path(), ignored)) {
    struct stat status {};
    if (!entry.path().native().starts_with(prefix.native()) || lstat(entry.path().c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        std::time(nullptr) - status.st_mtime < kYouthSeconds) {
      continue;
    }
    const LabDirectory directory(entry.path());
    if (holds_lab_state(directory)) clear_if_abandoned(directory, true);
  }
}

}  // namespace

LabDirectory LabDirectory::from_environment() {
  const char* chosen = std::getenv(kDirectoryVariable);
  return LabDirectory(chosen != nullptr && *chosen != '\0' ? fs::path(chosen) : default_path());
}

LabDirectory LabDirectory::make_temporary() {
  const std::string prefix = default_path().native() + "-run-";
  clear_abandoned_temporaries(prefix);
  std::string path = prefix + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) os::throw_errno("make " + path);
  return LabDirectory(path);
}

LabDirectory::LabDirectory(const fs::path& path) : path_(fs::absolute(path)) {
  if (!path_.has_filename()) path_ = path_.parent_path();  // a final slash would make lstat follow a link
  refuse_if_foreign(path_);
}

fs::path LabDirectory::control_socket() const { return path_ / kControlSocket; }
fs::path LabDirectory::capture_socket() const { return path_ / kCaptureSocket; }
fs::path LabDirectory::log_file() const { return path_ / kLog; }
fs::path LabDirectory::hosts_file() const { return path_ / kHosts; }
fs::path LabDirectory::management() const { return path_ / kManagement; }
fs::path LabDirectory::blade(const std::string& name) const { return path_ / kBlades / name; }
fs::path LabDirectory::switch_sockets(const std::string& name) const { return path_ / kSwitches / name; }
fs::path LabDirectory::peer_switch_sockets(const std::string& rack) const {
  return path_ / kPeerSwitches / rack;
}

DirectoryClaim::DirectoryClaim(LabDirectory directory, bool temporary)
    : directory_(std::move(directory)), temporary_(temporary) {
  const fs::path& path = directory_.path();
  const std::string doing = fmt::format("use {} as the lab's directory", path.native());
  std::error_code reported_below;
  fs::create_directories(path.parent_path(), reported_below);
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) os::throw_errno(doing);
  refuse_if_foreign(path);
  lock_ = open_directory(path);
  os::checked(lock_.get(), doing);
  lock();
  check_contents();
  os::checked(fchmod(lock_.get(), S_IRWXU), doing);

  clear_state(directory_, false);
  if (!(std::ofstream(path / kMarker) << "This directory holds the state of a Cnuas lab.\n"))
    os::throw_errno(doing);
  fs::create_directory(path / kBlades);
  fs::create_directory(path / kSwitches);
}

DirectoryClaim::~DirectoryClaim() { clear_state(directory_, temporary_); }

// A daemon that was killed a moment ago keeps the lock until the kernel has freed its memory.
void DirectoryClaim::lock() {
  const auto deadline = std::chrono::steady_clock::now() + 3s;
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) os::throw_errno("lock " + directory_.path().native());
    if (daemon_answers(directory_) || std::chrono::steady_clock::now() > deadline) {
      throw Failure(
          "a lab is already up in {}; end it with `cnuas down`, or set {} to start another beside it",
          directory_.path().native(), kDirectoryVariable);
    }
    std::this_thread::sleep_for(5ms);
  }
}

void DirectoryClaim::check_contents() const {
  const fs::path& path = directory_.path();
  const bool open_to_others =
      (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    const bool has_our_name = std::find(kState.begin(), kState.end(), name) != kState.end();
    if (has_our_name && !holds_lab_state(directory_)) {
      throw Failure("{} is in the way and is not a lab's; move it, or set {} to an empty directory",
                    entry.path().native(), kDirectoryVariable);
    }
    if (open_to_others && !has_our_name && name != kMarker && name != kLog) {
      throw Failure(
          "{} holds other files and is open to other users; set {} to a new directory, or "
          "`chmod 700` this one",
          path.native(), kDirectoryVariable);
    }
  }
}

bool clear_if_abandoned(const LabDirectory& directory, bool temporary) {
  const os::Fd lock = open_directory(directory.path());
  if (!lock) return true;
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return false;
  clear_state(directory, temporary);
  return true;
}

bool holds_lab_state(const LabDirectory& directory) {
  return access((directory.path() / kMarker).c_str(), F_OK) == 0;
}

}  // namespace cnuas::lab
