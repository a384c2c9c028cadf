#include "lab/split/session_agent.h"

#include <cnuas_agent.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "lab/control/lab_directory.h"
#include "mesh/post.h"
#include "os/child_process.h"
#include "os/process.h"

namespace cnuas::lab::split {
namespace {

constexpr int kSocket = STDIN_FILENO;
// What a pipe holds. More after the exit comes from something left running.
constexpr int kChunksAfterExit = 32;

struct Message {
  cnuas_agent_message head{};
  std::string body;
};

std::optional<Message> receive() {
  const auto fill = [](void* to, std::size_t size) {
    return size == 0 || recv(kSocket, to, size, MSG_WAITALL) == static_cast<ssize_t>(size);
  };
  Message message;
  if (!fill(&message.head, sizeof message.head) || message.head.length > CNUAS_AGENT_MAX_LENGTH)
    return std::nullopt;
  message.body.resize(message.head.length);
  return fill(message.body.data(), message.body.size()) ? std::optional(message) : std::nullopt;
}

void tell(std::uint32_t kind, std::uint32_t value, std::string_view body = "") {
  const cnuas_agent_message head{
      .kind = kind, .value = value, .length = static_cast<std::uint32_t>(body.size())};
  const std::string whole = std::string(mesh::text_in(bytes_of(head))).append(body);
  send(kSocket, whole.data(), whole.size(), MSG_NOSIGNAL);
}

winsize window_of(std::uint32_t size) {
  return {.ws_row = static_cast<std::uint16_t>(size >> 16), .ws_col = static_cast<std::uint16_t>(size)};
}

// The program gets the caller's directory and environment, but this host's lab.
[[noreturn]] void become(const std::string& blade, std::uint32_t words, std::string strings) {
  std::vector<std::string> command{os::find_beside_us("cnuas"), "exec", blade, "--"};
  const std::string lab = LabDirectory::from_environment().path();
  clearenv();
  for (std::size_t at = std::strlen(strings.c_str()) + 1; at < strings.size();
       at += std::strlen(&strings[at]) + 1) {
    if (words == 0) {
      putenv(&strings[at]);
    } else {
      command.emplace_back(&strings[at]);
      --words;
    }
  }
  setenv(kDirectoryVariable, lab.c_str(), 1);
  if (chdir(strings.c_str()) != 0) {
    fmt::print(stderr, "cnuas: running in /, because the host of {} cannot enter {}: {}\n", blade,
               strings.c_str(), std::strerror(errno));
    os::checked(chdir("/"), "enter /");
  }
  os::exec_command(command);
}

class Program {
 public:
  Program(const std::string& blade, const std::string& request) {
    const auto start = pci::read_as<cnuas_agent_start>(mesh::bytes_in(request));
    const std::array<os::Fd, 3> theirs =
        start.terminal_size != 0 ? open_terminal(start.terminal_size) : open_pipes();
    const bool has_terminal = start.terminal_size != 0;
    const auto their = [&](int stream) { return theirs[has_terminal ? 0 : stream].get(); };
    process_.emplace(os::ChildSpec{.input = their(STDIN_FILENO),
                                   .output = their(STDOUT_FILENO),
                                   .errors = their(STDERR_FILENO),
                                   .is_users_command = true,
                                   .body = [&] {
                                     if (has_terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
                                     become(blade, start.words, request.substr(sizeof start));
                                   }});
    for (const os::Fd& stream : streams_) fcntl(stream.get(), F_SETFL, O_NONBLOCK);
  }

  // Returns when the command has hung up. Were we to go first, our last words might be lost.
  void attend(int stop_signals) {
    for (bool reported = false;;) {
      feed();
      drain(STDERR_FILENO);
      drain(STDOUT_FILENO);
      if (status_ && !streams_[STDOUT_FILENO] && !streams_[STDERR_FILENO] && !std::exchange(reported, true))
        tell(CNUAS_AGENT_EXIT, *status_);

      const bool has_room = untaken_ < CNUAS_AGENT_WINDOW;
      std::array<pollfd, 6> waits{{{kSocket, POLLIN, 0},
                                   {stop_signals, POLLIN, 0},
                                   {status_ ? -1 : process_->descriptor(), POLLIN, 0},
                                   {input_.empty() ? -1 : streams_[STDIN_FILENO].get(), POLLOUT, 0},
                                   {has_room ? streams_[STDOUT_FILENO].get() : -1, POLLIN, 0},
                                   {has_room ? streams_[STDERR_FILENO].get() : -1, POLLIN, 0}}};
      poll(waits.data(), waits.size(), -1);
      if (waits[1].revents != 0 || (waits[0].revents != 0 && !obey())) return;
      if (waits[2].revents != 0) status_ = process_->wait_status();
    }
  }

 private:
  std::array<os::Fd, 3> open_terminal(std::uint32_t size) {
    const winsize window = window_of(size);
    std::array<int, 2> ends{};
    os::checked(openpty(&ends[0], &ends[1], nullptr, nullptr, &window), "open a terminal");
    fchmod(ends[1], S_IRUSR | S_IWUSR);
    const os::Fd ours(ends[0]);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      streams_[stream] = os::Fd(fcntl(ours.get(), F_DUPFD_CLOEXEC, 0));
    return {os::Fd(ends[1])};
  }

  std::array<os::Fd, 3> open_pipes() {
    std::array<os::Fd, 3> theirs;
    for (const int stream : {0, 1, 2}) {
      std::array<int, 2> ends{};
      os::checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
      streams_[stream] = os::Fd(ends[stream == STDIN_FILENO ? 1 : 0]);
      theirs[stream] = os::Fd(ends[stream == STDIN_FILENO ? 0 : 1]);
    }
    return theirs;
  }

  bool obey() {
    std::optional<Message> message = receive();
    if (!message) return false;
    const auto [session, kind, value, length] = message->head;
    if (kind == CNUAS_AGENT_INPUT && length == 0) streams_[STDIN_FILENO] = os::Fd();
    if (kind == CNUAS_AGENT_INPUT) input_ = std::move(message->body);
    if (kind == CNUAS_AGENT_OUTPUT_TAKEN) --untaken_;
    if (kind == CNUAS_AGENT_SIGNAL) process_->signal(static_cast<int>(value));
    if (const winsize window = window_of(value); kind == CNUAS_AGENT_RESIZE)
      ioctl(streams_[STDOUT_FILENO].get(), TIOCSWINSZ, &window);
    return true;
  }

  void feed() {
    if (input_.empty() || !streams_[STDIN_FILENO]) return;
    const ssize_t done = write(streams_[STDIN_FILENO].get(), input_.data(), input_.size());
    if (done < 0 && errno != EAGAIN) streams_[STDIN_FILENO] = os::Fd();
    input_.erase(0, std::max<ssize_t>(done, 0));
    if (input_.empty()) tell(CNUAS_AGENT_INPUT_TAKEN, 0);
  }

  void drain(int stream) {
    std::array<char, CNUAS_AGENT_CHUNK> chunk;
    while (streams_[stream] && untaken_ < CNUAS_AGENT_WINDOW) {
      const ssize_t size = read(streams_[stream].get(), chunk.data(), chunk.size());
      if (size < 0 && errno == EAGAIN && !status_) return;
      if (size > 0) {
        tell(CNUAS_AGENT_OUTPUT, stream, {chunk.data(), static_cast<std::size_t>(size)});
        ++untaken_;
      }
      if (size <= 0 || (status_ && --chunks_left_ < 0)) streams_[stream] = os::Fd();
    }
  }

  std::optional<os::ChildProcess> process_;
  std::array<os::Fd, 3> streams_;  // our ends
  std::string input_;
  int untaken_ = 0;
  int chunks_left_ = kChunksAfterExit;
  std::optional<int> status_;  // as from waitpid()
};

}  // namespace

void run_session_agent(const std::string& blade) {
  const std::optional<Message> start = receive();
  if (!start || start->head.kind != CNUAS_AGENT_START || start->body.size() <= sizeof(cnuas_agent_start))
    return;
  const os::Fd stop_signals = os::catch_stop_signals();
  Program(blade, start->body).attend(stop_signals.get());
}

}  // namespace cnuas::lab::split
