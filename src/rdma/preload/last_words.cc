#include "rdma/preload/last_words.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "rdma/host/protocol.h"
#include "rdma/preload/blade.h"
#include "rdma/preload/interpose.h"

namespace cnuas::rdma::preload {
namespace {

// A daemon that is stopped must not keep a program from ending.
constexpr int kPatienceMs = 2000;

constinit pthread_once_t armed = PTHREAD_ONCE_INIT;
constinit pthread_once_t explained = PTHREAD_ONCE_INIT;

// An ending program's other threads may still use a descriptor that it has just closed, as rping's do. So the
// socket does not keep the lowest free number.
int open_socket() {
  constexpr int kAboveThePrograms = 512;
  const int low = CNUAS_NEXT(socket)(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int high = CNUAS_NEXT(fcntl)(low, F_DUPFD_CLOEXEC, kAboveThePrograms);
  if (high < 0) return low;
  CNUAS_NEXT(close)(low);
  return high;
}

// It allocates nothing and takes no lock, as it also runs in a signal handler.
void print_explanation() {
  const int fd = open_socket();
  if (fd < 0) return;
  pollfd answer{.fd = fd, .events = POLLIN};
  std::array<char, 1024> text;
  for (ssize_t size = connect_on_blade(fd, host::kWhySocket) == 0 ? 1 : 0;
       size > 0 && poll(&answer, 1, kPatienceMs) == 1;) {
    size = recv(fd, text.data(), text.size(), 0);
    if (size > 0) size = CNUAS_NEXT(write)(STDERR_FILENO, text.data(), size);
  }
  CNUAS_NEXT(close)(fd);
}

void report_good_end() {
  const int fd = open_socket();
  if (fd < 0) return;
  connect_on_blade(fd, host::kGoodEndSocket);
  CNUAS_NEXT(close)(fd);
}

bool explanations_are_wanted() {
  const char* wanted = std::getenv("CNUAS_WHY");
  return wanted == nullptr || std::strcmp(wanted, "0") != 0;
}

void on_process_exit(int status, void*) {
  if ((status & 0xFF) == 0) {
    pthread_once(&explained, report_good_end);
    return;
  }
  if (!explanations_are_wanted()) return;
  std::fflush(stdout);  // so that the program's own account comes first
  pthread_once(&explained, print_explanation);
}

// A handler that was installed later may call this one, so the default is put back here and not by a flag.
void on_abort(int number) {
  print_explanation();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void arm() {
  // Twice, because two threads may exit at once, as rping's do. The second then waits for the first to
  // finish.
  on_exit(on_process_exit, nullptr);
  on_exit(on_process_exit, nullptr);
  struct sigaction current {};
  if (explanations_are_wanted() && sigaction(SIGABRT, nullptr, &current) == 0 &&
      current.sa_handler == SIG_DFL)
    std::signal(SIGABRT, on_abort);
}

}  // namespace

void explain_failure_at_exit() { pthread_once(&armed, arm); }

}  // namespace cnuas::rdma::preload
