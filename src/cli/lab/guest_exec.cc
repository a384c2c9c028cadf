// `cnuas exec` on a guest or another host: this process stands in for the program, and passes streams and
// signals along.
#include <cnuas_agent.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "cli/lab/guest_commands.h"
#include "lab/control/blade_environment.h"
#include "lab/control/client.h"
#include "os/process.h"
#include "os/program.h"
#include "os/unix_socket.h"

namespace cnuas::cli {
namespace {

using Message = cnuas_agent_message;

// Reading the terminal from the background would stop us, and take keys that are meant for the shell.
bool may_read_input() { return isatty(STDIN_FILENO) == 0 || tcgetpgrp(STDIN_FILENO) == getpgrp(); }

// Hands every key over as it is typed, for as long as it lives.
class RawTerminal {
 public:
  RawTerminal() : changed_(tcgetattr(STDIN_FILENO, &original_) == 0) {
    termios raw = original_;
    cfmakeraw(&raw);
    if (changed_) tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  ~RawTerminal() {
    if (changed_) tcsetattr(STDIN_FILENO, TCSADRAIN, &original_);
  }

 private:
  termios original_{};
  bool changed_;
};

std::uint32_t terminal_size() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_row == 0 ? 24 << 16 | 80 : size.ws_row << 16 | size.ws_col;
}

// Gives errno, or 0. A closed pipe ends us with SIGPIPE, as it would the program.
int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    pollfd room{fd, POLLOUT, 0};
    poll(&room, 1, -1);
    const ssize_t done = write(fd, bytes.data(), bytes.size());
    if (done < 0 && errno == EPIPE) os::die_of(SIGPIPE);
    if (done < 0 && errno != EAGAIN) return errno;
    bytes.remove_prefix(std::max<ssize_t>(done, 0));
  }
  return 0;
}

// Empty at the end of the input.
std::string read_some(int fd) {
  std::string bytes(CNUAS_AGENT_CHUNK, '\0');
  bytes.resize(std::max<ssize_t>(read(fd, bytes.data(), bytes.size()), 0));
  return bytes;
}

os::Fd catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH})
    sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return os::Fd(os::checked(signalfd(-1, &signals, SFD_CLOEXEC), "catch signals"));
}

class Session {
 public:
  Session(const std::filesystem::path& socket, const std::vector<std::string>& command, OutputSink output)
      : socket_(os::connect_unix(socket, SOCK_STREAM)),
        signals_(catch_signals()),
        output_(std::move(output)) {
    const bool interactive = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && may_read_input();
    if (interactive) terminal_.emplace();
    const cnuas_agent_start start{static_cast<std::uint32_t>(command.size()),
                                  interactive ? terminal_size() : 0};
    std::string body(reinterpret_cast<const char*>(&start), sizeof start);
    body += std::filesystem::current_path().native() + '\0';
    for (const std::string& word : command) body += word + '\0';
    for (char** variable = environ; *variable != nullptr; ++variable) body += std::string(*variable) + '\0';
    if (body.size() > CNUAS_AGENT_MAX_LENGTH)
      throw InputError("the command and its environment are longer than {} bytes", CNUAS_AGENT_MAX_LENGTH);
    send(CNUAS_AGENT_START, 0, body);
  }

  // The program's wait status, or nothing if the guest or its host went first.
  std::optional<int> run() {
    // How soon we notice being brought to the foreground.
    constexpr int kRecheckMs = 500;
    while (!status_) {
      const bool reading = input_wanted_ && may_read_input();
      std::array<pollfd, 3> waits{{{socket_.get(), POLLIN, 0},
                                   {signals_.get(), POLLIN, 0},
                                   {reading ? STDIN_FILENO : -1, POLLIN, 0}}};
      poll(waits.data(), waits.size(), input_wanted_ && !reading ? kRecheckMs : -1);
      if (waits[1].revents != 0) pass_signal();
      if (waits[2].revents != 0) {
        input_wanted_ = false;
        send(CNUAS_AGENT_INPUT, 0, read_some(STDIN_FILENO));
      }
      if (waits[0].revents != 0 && !take_message()) break;
    }
    return status_;
  }

 private:
  void send(std::uint32_t kind, std::uint32_t value, const std::string& body = "") const {
    const Message message{.kind = kind, .value = value, .length = static_cast<std::uint32_t>(body.size())};
    const std::string whole = std::string(reinterpret_cast<const char*>(&message), sizeof message) + body;
    ::send(socket_.get(), whole.data(), whole.size(), MSG_NOSIGNAL);
  }

  bool receive(void* to, std::size_t size) const {
    return size == 0 || recv(socket_.get(), to, size, MSG_WAITALL) == static_cast<ssize_t>(size);
  }

  void pass_signal() const {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) < 0) return;
    signal.ssi_signo == SIGWINCH ? send(CNUAS_AGENT_RESIZE, terminal_size())
                                 : send(CNUAS_AGENT_SIGNAL, signal.ssi_signo);
  }

  bool take_message() {
    Message message{};
    if (!receive(&message, sizeof message)) return false;
    std::string body(message.length, '\0');
    if (!receive(body.data(), body.size())) return false;
    if (message.kind == CNUAS_AGENT_INPUT_TAKEN) input_wanted_ = true;
    if (message.kind == CNUAS_AGENT_EXIT) status_ = static_cast<int>(message.value);
    if (message.kind == CNUAS_AGENT_OUTPUT) {
      if (message.value == STDOUT_FILENO) {
        output_(body);
      } else {
        write_all(STDERR_FILENO, body);
      }
      send(CNUAS_AGENT_OUTPUT_TAKEN, 0);
    }
    return true;
  }

  os::Fd socket_;
  os::Fd signals_;
  OutputSink output_;
  std::optional<RawTerminal> terminal_;
  bool input_wanted_ = true;
  std::optional<int> status_;
};

}  // namespace

int exec_through_agent(const std::string& blade, const lab::Agent& agent,
                       const std::vector<std::string>& command, const OutputSink& output) {
  lab::leave_blade();
  const auto directory = lab::LabDirectory::from_environment();
  // On another host the program has the shim, which explains its failure.
  const bool explains = !agent.on_another_host;
  const std::uint64_t before = explains ? lab::last_why_id(directory) : 0;
  // The program cannot be told that its output is lost. It runs to its end, and we fail in its place.
  int lost = 0;
  const OutputSink print = [&](std::string_view bytes) {
    if (lost == 0) lost = write_all(STDOUT_FILENO, bytes);
  };
  const std::optional<int> status = Session(agent.socket, command, output ? output : print).run();
  if (lost != 0) os::throw_lost_output(lost);
  if (!status && agent.on_another_host)
    throw Failure("the host of blade {} was lost under the program, or the lab has ended", blade);
  if (!status) throw Failure("blade {0} stopped under the program; see `cnuas blade console {0}`", blade);
  const char* wanted = std::getenv("CNUAS_WHY");
  if (explains && *status != 0 && (wanted == nullptr || std::string_view(wanted) != "0")) {
    try {
      write_all(STDERR_FILENO, lab::explain_failure_since(directory, blade, before));
    } catch (const Failure& gone) {
      fmt::print(stderr, "cnuas: {}\n", gone.what());  // the program's status matters more
    }
  }
  if (WIFSIGNALED(*status)) os::die_of(WTERMSIG(*status));
  return os::shell_status(*status);
}

void attach_terminal(const std::filesystem::path& socket) {
  constexpr char kControlBracket = 0x1D;
  const os::Fd console = os::connect_unix(socket, SOCK_STREAM);
  const RawTerminal terminal;
  std::array<pollfd, 2> waits{{{console.get(), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}};
  while (poll(waits.data(), waits.size(), -1) > 0) {
    const bool typed = waits[0].revents == 0;
    const std::string bytes = read_some(typed ? STDIN_FILENO : console.get());
    if (bytes.empty() || (typed && bytes.find(kControlBracket) != std::string::npos)) return;
    const int error = write_all(typed ? console.get() : STDOUT_FILENO, bytes);
    if (error != 0 && !typed) os::throw_lost_output(error);
  }
}

}  // namespace cnuas::cli
