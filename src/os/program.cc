#include "os/program.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <new>
#include <system_error>

#include "base/error.h"
#include "base/out_of_memory.h"

namespace cnuas::os {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

class LostOutput : public std::system_error {
 public:
  explicit LostOutput(int error)
      : std::system_error(error, std::generic_category(), "standard output could not be written") {}
};

// Otherwise the first file that is opened takes a closed stream's number, and gets what is printed. Writing
// to these fails, as it does to a closed one, even through /dev/stdout.
void fill_closed_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open(stream == STDIN_FILENO ? "/dev/null" : "/dev/full", O_RDONLY);
  }
}

// A handler that does nothing, because the programs that we start would inherit SIG_IGN.
void survive(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void drop_messages_that_cannot_be_written() {
  const auto write_or_drop = [](void*, const char* bytes, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
      const ssize_t more = TEMP_FAILURE_RETRY(write(STDERR_FILENO, bytes + done, size - done));
      if (more <= 0) break;
      done += static_cast<std::size_t>(more);
    }
    return static_cast<ssize_t>(size);
  };
  if (std::FILE* stream = fopencookie(nullptr, "w", {.write = write_or_drop})) {
    std::setvbuf(stream, nullptr, _IONBF, 0);
    stderr = stream;
  }
}

// Also on a thread, or in a destructor, where nothing catches it.
void say_when_memory_runs_out() {
  std::set_new_handler([] { throw OutOfMemory(); });
  static const std::terminate_handler kUsual = std::set_terminate([] {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc& error) {
      std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, words_for(error));
      _exit(kFailed);
    } catch (...) {
      kUsual();
    }
    kUsual();
  });
}

int report(const std::string& name, const std::exception& error) {
  const auto* refused = dynamic_cast<const std::system_error*>(&error);
  // fmt says only that it "cannot write to file".
  if (refused != nullptr && std::ferror(stdout) != 0) {
    // A reader that has had enough, such as head, needs no message.
    if (refused->code().value() == EPIPE) die_of(SIGPIPE);
    std::fprintf(stderr, "%s: %s\n", name.c_str(), LostOutput(refused->code().value()).what());
    return kFailed;
  }
  std::fprintf(stderr, "%s: %s\n", name.c_str(), words_for(error));
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kFailed;
}

}  // namespace

int run_main(const std::string& name, const std::function<int()>& body) {
  fill_closed_streams();
  for (const int signal : {SIGPIPE, SIGXFSZ}) survive(signal);
  drop_messages_that_cannot_be_written();
  say_when_memory_runs_out();
  try {
    const int status = body();
    flush_standard_output();
    return status;
  } catch (const std::exception& error) {
    return report(name, error);
  }
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0) throw_lost_output(errno);
  if (std::ferror(stdout) != 0) throw_lost_output(EIO);
}

void throw_lost_output(int error) { throw LostOutput(error); }

void die_of(int signal) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
}

}  // namespace cnuas::os
