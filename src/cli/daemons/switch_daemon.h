// What the two switches' stand-alone programs share.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "cli/kit/command.h"
#include "os/event_loop.h"
#include "os/process.h"
#include "os/program.h"

namespace cnuas::cli {

// It holds the directory, so that a second switch cannot take over the sockets of the first.
class SwitchDaemon {
 public:
  explicit SwitchDaemon(std::filesystem::path directory) : directory_(std::move(directory)) {
    umask(0077);
    std::error_code error;
    std::filesystem::create_directories(directory_, error);
    if (error)
      throw Failure("cannot make {}: {}; choose another directory", directory_.string(), error.message());
    lock_ =
        os::Fd(os::checked(open(directory_.c_str(), O_RDONLY | O_CLOEXEC), "open " + directory_.string()));
    // Whoever can write there could put a socket of their own in the place of ours.
    struct stat status {};
    fstat(lock_.get(), &status);
    if ((status.st_uid != geteuid() && status.st_uid != 0) ||
        (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
      throw Failure("another user can write in {}; choose a directory of your own", directory_.string());
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      throw Failure("another switch is running in {}; stop it, or choose another directory",
                    directory_.string());
    }
  }

  os::EventLoop& loop() { return loop_; }

  // Returns the exit status, after a signal to stop.
  int run(const std::string& name, std::size_t ports) {
    const os::Watch stop(loop_, signals_.get(), EPOLLIN, [&](std::uint32_t) { loop_.stop(); });
    fmt::print("{} is ready, with {} ports in {}\n", name, ports, directory_.string());
    os::flush_standard_output();
    loop_.run();
    return 0;
  }

 private:
  std::filesystem::path directory_;
  os::Fd lock_;
  os::Fd signals_ = os::catch_stop_signals();
  os::EventLoop loop_;
};

}  // namespace cnuas::cli
