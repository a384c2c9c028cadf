#include "lab/service/daemon.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "lab/control/blade_environment.h"
#include "lab/control/log.h"
#include "lab/running/lab.h"
#include "lab/service/service.h"
#include "os/line_server.h"
#include "os/process.h"

namespace cnuas::lab {
namespace {

// A pipe that the daemon held by accident would keep a shell or a CI step waiting for as long as the lab is
// up.
void close_inherited_descriptors(int kept) {
  std::vector<int> open;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    open.push_back(std::stoi(entry.filename()));
  }
  for (const int fd : open) {
    if (fd > STDERR_FILENO && fd != kept) close(fd);
  }
}

// Every open device, completion channel and switch port costs the daemon descriptors.
void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void detach(const LabDirectory& directory) {
  const os::Fd nothing(os::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  const os::Fd log(os::checked(open(directory.log_file().c_str(),
                                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR),
                               "write " + directory.log_file().native()));
  os::checked(chdir("/"), "leave the working directory");
  dup2(nothing.get(), STDIN_FILENO);
  dup2(log.get(), STDOUT_FILENO);
  dup2(log.get(), STDERR_FILENO);
}

// A lab whose socket has been deleted, as by `rm -r` or at logout, could never be ended. Its daemon exits
// without clearing up, because a new lab may be in that place already.
class OrphanGuard {
 public:
  OrphanGuard(os::EventLoop& loop, const LabDirectory& directory) {
    // A user has only so many inotify instances, and a lab works without one.
    if (inotify_add_watch(deletions_.get(), directory.path().c_str(), IN_DELETE) < 0) return;
    watch_.emplace(loop, deletions_.get(), EPOLLIN,
                   [this, socket = directory.control_socket()](std::uint32_t) {
                     if (!reports_deletion_of(socket.filename())) return;
                     log_line("stopping, because the control socket has been deleted");
                     _exit(0);
                   });
  }

 private:
  bool reports_deletion_of(const std::string& name) const {
    alignas(inotify_event) std::array<char, 4096> events{};
    const ssize_t size = read(deletions_.get(), events.data(), events.size());
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
      if (event->len > 0 && event->name == name) return true;
      at += static_cast<ssize_t>(sizeof *event + event->len);
    }
    return false;
  }

  os::Fd deletions_{inotify_init1(IN_CLOEXEC)};
  std::optional<os::Watch> watch_;
};

class SoleKeeper : public Keeper, Hosts {
 public:
  explicit SoleKeeper(Lab& lab) : lab_(lab) {}
  void serve(std::string_view request, const os::LineServer::Reply& reply) override {
    service_.serve(request, reply);
  }
  void when_ready(std::function<void()> then) override {
    lab_.fabric().subnets().when_swept(std::move(then));
  }

 private:
  void end_lab() override {
    log_line("asked to stop");
    lab_.loop().stop();
  }

  Lab& lab_;
  Service service_{lab_, *this};
};

}  // namespace

void run_daemon(DaemonOptions options) {
  LabPlan plan = load_plan(options.lab);
  for (const std::string& warning : warnings_about(plan)) fmt::print(stderr, "cnuas: warning: {}\n", warning);
  if (options.parent) close_inherited_descriptors(options.parent.get());
  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  const os::Fd stop_signals = os::catch_stop_signals();

  const LabDirectory directory = LabDirectory::from_environment();
  const DirectoryClaim claim(directory, options.temporary);
  os::EventLoop loop;
  Lab lab(loop, std::move(plan), directory);
  const std::unique_ptr<Keeper> keeper =
      options.make_keeper ? options.make_keeper(lab) : std::make_unique<SoleKeeper>(lab);
  const os::LineServer control(
      loop, directory.control_socket(),
      [&](std::string_view request, const os::LineServer::Reply& reply) { keeper->serve(request, reply); },
      error_reply(fmt::format("the request is longer than the limit of {} bytes", os::kMaxRequestLineBytes),
                  true));

  const OrphanGuard orphan_guard(loop, directory);
  const os::Watch signals(loop, stop_signals.get(), EPOLLIN, [&](std::uint32_t) {
    log_line("stopping for a signal");
    loop.stop();
  });
  std::optional<os::Watch> lifeline;
  if (options.temporary || options.make_keeper) {
    lifeline.emplace(loop, options.parent.get(), EPOLLIN, [&](std::uint32_t) {
      if (options.temporary) end_programs_on_blades(directory);
      loop.stop();
    });
  }

  Timer announce(loop.scheduler(), [&] {
    lab.fabric().add_planned_faults();  // only now, or they could keep the first sweep from ending
    if (options.parent) {
      detach(directory);
      send(options.parent.get(), "+", 1, 0);
    }
    log_line(fmt::format("the lab in {} is up", directory.path().native()));
  });
  keeper->when_ready([&] { announce.arm_at_once(); });
  try {
    loop.run();
  } catch (const std::exception& error) {
    // While the commands that will quote it still wait, and with no memory, which may be what has run out.
    std::array<char, 1024> line{};
    std::snprintf(line.data(), line.size(), "%s%s", kFatalError, error.what());
    log_line(line.data());
    throw;
  }
}

}  // namespace cnuas::lab
