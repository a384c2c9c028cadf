#include "os/child.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "os/process.h"

namespace cnuas::os {
namespace {

constexpr std::size_t kLastLines = 8;

}  // namespace

Child::Child(EventLoop& loop, const ChildSpec& spec, std::function<void(int)> on_exit)
    : log_(spec.directory / spec.log),
      stop_signal_(spec.stop_signal),
      on_exit_(std::move(on_exit)),
      process_(spec) {
  exit_.emplace(loop, process_.descriptor(), EPOLLIN, [this](std::uint32_t) { reap(); });
}

void Child::stop() {
  on_exit_ = nullptr;
  signal(stop_signal_);
}

void Child::reap() {
  const std::optional<int> status = process_.wait_status();
  if (!status) return;
  exit_.reset();
  if (const auto tell = std::exchange(on_exit_, nullptr)) tell(shell_status(*status));
}

std::string Child::last_words() const {
  constexpr std::streamoff kTail = 4096;
  std::ifstream log(log_, std::ios::ate);
  log.seekg(std::max<std::streamoff>(0, log.tellg() - kTail));
  std::deque<std::string> lines;
  for (std::string line; std::getline(log, line);) {
    std::erase_if(line, [](unsigned char letter) { return std::iscntrl(letter) != 0; });
    if (!line.empty()) lines.push_back(line);
    if (lines.size() > kLastLines) lines.pop_front();
  }
  std::string words;
  for (const std::string& line : lines) words += "\n  " + line;
  return words;
}

std::filesystem::path find_program(const std::string& name, const std::string& package) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "") + ":/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path candidate = std::filesystem::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0) return std::filesystem::absolute(candidate);
  }
  throw Failure("{} is missing; install {}", name, package);
}

}  // namespace cnuas::os
