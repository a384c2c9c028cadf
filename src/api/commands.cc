#include "api/commands.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <nlohmann/json.hpp>
#include <sstream>

#include "api/json_text.h"
#include "api/results.h"
#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"
#include "os/child_process.h"
#include "os/process.h"

namespace cnuas::api {
namespace {

using nlohmann::json;

// Linux's MAX_ARG_STRLEN, which counts the NUL.
constexpr std::size_t kMaxWordBytes = 128 << 10;
constexpr int kBadInput = 2;

// A command in a process group of its own, with its output on pipes.
class RunningCommand {
 public:
  RunningCommand(std::vector<std::string> words, int client) : client_(client) {
    if (std::ranges::any_of(words, [](const std::string& word) { return word.size() >= kMaxWordBytes; }))
      throw InputError("an argument is too long for a command line");
    std::array<os::Fd, 2> write_ends;
    for (const int index : {0, 1}) {
      std::array<int, 2> ends{};
      os::checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
      pipes_[index] = os::Fd(ends[0]);
      write_ends[index] = os::Fd(ends[1]);
    }
    process_.emplace(os::ChildSpec{.command = std::move(words),
                                   .output = write_ends[0].get(),
                                   .errors = write_ends[1].get(),
                                   .stop_signal = SIGTERM,
                                   .is_users_command = true});
  }

  // Waits a little for more output. False when the command has ended and all that it wrote has been read,
  // even if it left something behind that holds the pipes.
  bool advance() {
    if (const auto ended = process_->wait_status()) status = os::shell_status(*ended);
    std::array<pollfd, 3> watched{
        {{pipes_[0].get(), POLLIN, 0}, {pipes_[1].get(), POLLIN, 0}, {client_, POLLRDHUP, 0}}};
    const int patience_ms = status ? 0 : pipes_[0] || pipes_[1] ? 100 : 2;
    if (poll(watched.data(), watched.size(), patience_ms) <= 0) return !status;
    if (watched[2].revents != 0) throw Failure("the client has gone");
    if (watched[0].revents != 0) read_some(pipes_[0], output);
    if (watched[1].revents != 0) read_some(pipes_[1], errors);
    return true;
  }

  std::string output;
  std::string errors;
  std::optional<int> status;
  bool truncated = false;

 private:
  void read_some(os::Fd& pipe, std::string& text) {
    std::array<char, 64 << 10> piece;
    const ssize_t size = read(pipe.get(), piece.data(), piece.size());
    if (size <= 0) {
      pipe = os::Fd();
      return;
    }
    const std::size_t kept = std::min<std::size_t>(size, kMaxOutputBytes - text.size());
    truncated |= kept < static_cast<std::size_t>(size);
    text.append(piece.data(), kept);
  }

  int client_;
  std::optional<os::ChildProcess> process_;
  std::array<os::Fd, 2> pipes_;  // closed first, so that it cannot be stuck in a write while it is stopped
};

// A value must never be read as an option, nor be cut short.
std::string word_for(const Parameter& parameter, const json& value) {
  std::string word = value.is_string() ? value.get<std::string>() : value.dump();
  if (word.find('\0') != std::string::npos) throw InputError("'{}' cannot hold a NUL", parameter.key());
  if (parameter.kind == Parameter::Kind::kCommand) return word;
  if (word.empty()) throw InputError("'{}' is empty; give a value, or leave it out", parameter.key());
  if (!parameter.is_positional())
    return parameter.names + (parameter.names.starts_with("--") ? "=" : "") + word;
  if (word.size() > 1 && word.starts_with('-'))
    throw InputError("'{}' is {}, which cannot start with '-'", parameter.key(), quote_word(word));
  return word;
}

std::vector<std::string> command_line(const Route& route, const json& arguments, bool wants_json) {
  std::vector<std::string> words{os::find_beside_us("cnuas")};
  std::istringstream own_words(route.command);
  for (std::string word; own_words >> word;) words.push_back(word);

  std::vector<std::string> options;
  if (wants_json) options.emplace_back("--json");
  const Parameter* skipped = nullptr;
  for (const Parameter& parameter : route.parameters) {
    const bool is_positional = parameter.is_positional() && parameter.kind != Parameter::Kind::kCommand;
    if (!arguments.contains(parameter.key())) {
      if (is_positional) skipped = &parameter;
      continue;
    }
    if (is_positional && skipped != nullptr)
      throw InputError("'{}' needs '{}'", parameter.key(), skipped->key());
    const json& value = arguments[parameter.key()];
    if (parameter.kind == Parameter::Kind::kFlag) {
      if (value == true) options.push_back(parameter.names);
      continue;
    }
    if (parameter.kind == Parameter::Kind::kCommand) options.emplace_back("--");
    // To iterate over a single value is to visit it once.
    for (const json& item : value) (is_positional ? words : options).push_back(word_for(parameter, item));
  }
  words.insert(words.end(), options.begin(), options.end());
  return words;
}

HttpError failure_of(const Route& route, const RunningCommand& command) {
  constexpr std::string_view kPrefix = "cnuas: ";
  std::string words = command.errors.substr(command.errors.starts_with(kPrefix) ? kPrefix.size() : 0);
  words.erase(words.find_last_not_of('\n') + 1);
  if (words.empty()) words = fmt::format("`cnuas {}` ended with status {}", route.command, *command.status);
  return {command.status == kBadInput ? kBadRequest : kConflict, "{}", words};
}

// The status waits for the first byte, so that a command which cannot start is still an error.
Response stream_output(const Route& route, const std::shared_ptr<RunningCommand>& command) {
  const auto next_piece = [&route, command]() -> std::optional<std::string> {
    while (command->output.empty()) {
      if (command->advance()) continue;
      if (command->status != 0) throw failure_of(route, *command);
      return std::nullopt;
    }
    return std::exchange(command->output, "");
  };
  return {.content_type = kStreamType, .body = next_piece().value_or(""), .next_piece = next_piece};
}

}  // namespace

Response run_command(const Route& route, const json& arguments, const Request& request) {
  const bool streams = request.header("accept").starts_with(kStreamType);
  const auto command = std::make_shared<RunningCommand>(
      command_line(route, arguments, route.prints_json && !streams), request.socket);
  if (streams) return stream_output(route, command);
  while (command->advance()) continue;

  if (command->status != 0 && !route.runs_program()) {
    const HttpError failure = failure_of(route, *command);
    Response response = error_response(failure.status, failure.what());
    // A failed check or a stuck simulation still has a report.
    if (json::accept(command->output)) {
      json body = json::parse(response.body);
      body["result"] = json::parse(command->output);
      response.body = json_text(body) + "\n";
    }
    return response;
  }
  if (route.prints_json) {
    if (!command->truncated) return {"application/json", std::move(command->output)};
    throw Failure("the result is over {} bytes; ask for it with 'Accept: {}'", kMaxOutputBytes, kStreamType);
  }
  return {"application/json",
          to_json(Output{*command->status, command->output, command->errors, command->truncated}) + "\n"};
}

}  // namespace cnuas::api
