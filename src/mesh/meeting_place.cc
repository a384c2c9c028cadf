#include "mesh/meeting_place.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gnutls/gnutls.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text_file.h"

namespace cnuas::mesh {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kLongestFile = 4096;

void refuse_unless_private(const fs::path& path, mode_t forbidden, const char* remedy) {
  struct stat status {};
  os::checked(stat(path.c_str(), &status), "read " + path.native());
  if (status.st_uid != geteuid())
    throw InputError("{} belongs to another user; give --split a directory of your own", path.native());
  if ((status.st_mode & forbidden) != 0)
    throw InputError("{} is open to other users; {}", path.native(), remedy);
}

void write_text(const os::Fd& file, const std::string& text, const fs::path& path) {
  const bool written = pwrite(file.get(), text.data(), text.size(), 0) == std::ssize(text);
  if (!written || fsync(file.get()) != 0) os::throw_errno("write " + path.native());
}

// A task that was killed a moment ago keeps its lock until the kernel has freed its memory. Some parallel
// file systems have no locks, and then there is no guard.
bool lock(const os::Fd& file) {
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

bool is_address(const std::string& line) {
  const std::size_t colon = line.rfind(':');
  return colon != std::string::npos && colon + 1 < line.size() &&
         line.find_first_not_of("0123456789", colon + 1) == std::string::npos;
}

}  // namespace

MeetingPlace::MeetingPlace(const fs::path& directory, std::size_t host)
    : directory_(fs::absolute(directory)) {
  std::error_code reported_below;
  fs::create_directories((directory_ / "").parent_path().parent_path(), reported_below);
  if (mkdir(directory_.c_str(), S_IRWXU) != 0 && !fs::is_directory(directory_)) {
    throw InputError("--split needs a directory, and {} cannot be one: {}", directory.native(),
                     fs::exists(directory_) ? "it is a file" : std::strerror(errno));
  }
  refuse_unless_private(directory_, S_IWGRP | S_IWOTH, "give --split a new directory");
  if (!fs::exists(key_file())) make_key();
  read_key();

  const fs::path own = address_file(host);
  if (fs::exists(own) && fs::file_size(own) != 0 && read_address(own).empty())
    throw InputError("{} is in the way and holds no address; give --split a new directory", own.native());
  os::Fd file(os::checked(open(own.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR),
                          "write " + own.native()));
  if (!lock(file)) {
    throw Failure("{} has a host {} already; end that one, or give each lab or sweep its own directory",
                  directory_.native(), host);
  }
  own_file_ = std::move(file);
}

// Emptied and not removed, which would let two tasks lock two files of one name.
MeetingPlace::~MeetingPlace() { std::ignore = ftruncate(own_file_.get(), 0); }

fs::path MeetingPlace::address_file(std::size_t host) const {
  return directory_ / fmt::format("host{}", host);
}

// All the tasks may be doing this. link() lets exactly one succeed, on NFS too, and shows nobody half a key.
void MeetingPlace::make_key() const {
  Key fresh{};
  fill_with_random_bytes(fresh);
  std::string draft = key_file().native() + "-XXXXXX";
  const os::Fd file(os::checked(mkostemp(draft.data(), O_CLOEXEC), "write in " + directory_.native()));
  write_text(file, fmt::format("{:02x}\n", fmt::join(fresh, "")), draft);
  const int error = link(draft.c_str(), key_file().c_str()) == 0 ? 0 : errno;
  unlink(draft.c_str());
  if (error != 0 && error != EEXIST)
    throw Failure("cannot make {}: {}", key_file().native(), std::strerror(error));
}

void MeetingPlace::read_key() {
  refuse_unless_private(key_file(), S_IRWXG | S_IRWXO, "remove it to have a new one made, or `chmod 600` it");
  std::string digits, more;
  std::istringstream(read_text_file(key_file(), kLongestFile)) >> digits >> more;
  std::size_t size = key_.size();
  if (gnutls_hex2bin(digits.data(), digits.size(), key_.data(), &size) != 0 || size != key_.size() ||
      !more.empty()) {
    throw InputError("{} must hold {} hexadecimal digits; give --split a new directory to have a key made",
                     key_file().native(), 2 * key_.size());
  }
}

void MeetingPlace::publish(const std::string& address) const {
  os::checked(ftruncate(own_file_.get(), 0), "write in " + directory_.native());
  write_text(own_file_, address + "\n", directory_);
}

std::string read_address(const fs::path& file) {
  // Opening the directory makes NFS forget that the file was missing, which it would remember for a minute.
  const os::Fd directory(open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::string address;
  std::ifstream text(file);
  text.width(kLongestFile);
  text >> address;
  return is_address(address) ? address : "";
}

}  // namespace cnuas::mesh
