#include "cli/kit/split_options.h"

#include "base/error.h"
#include "cli/kit/quantity_option.h"

namespace cnuas::cli {
namespace {

using namespace std::chrono_literals;

using mesh::kMaxHosts;
using Seconds = std::chrono::duration<double>;

constexpr double kDefaultPatience = 120;

const std::vector<Option> kSplitOptions{
    {.names = "--split",
     .help = "Share the work among mpirun's or srun's tasks, which meet through this directory",
     .value_name = "DIR"},
    {.names = "--host",
     .help = "With --split: which task this is, from 0, if no launcher says",
     .value_name = "N"},
    {.names = "--hosts",
     .help = "With --split: how many tasks there are, if no launcher says",
     .value_name = "N"},
    {.names = "--listen",
     .help = "With --split: where other tasks connect; by default any port, under this machine's name",
     .value_name = "[INTERFACE|ADDRESS][:PORT]"},
    {.names = "--join-timeout",
     .help = "With --split: how long to wait for the others (120)",
     .value_name = "SECONDS"},
};

}  // namespace

std::vector<Option> split_options_and(const std::vector<Option>& more) {
  std::vector<Option> all = kSplitOptions;
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

std::optional<mesh::Task> read_task(const Arguments& arguments) {
  const std::optional<std::string> directory = arguments.text("--split");
  if (!directory) {
    for (const Option& option : kSplitOptions) {
      if (arguments.has(option.names)) throw InputError("{} goes with --split DIR; add that", option.names);
    }
    return std::nullopt;
  }
  if (directory->empty()) throw InputError("--split is empty; name a directory that every host sees");
  const Seconds patience(seconds_of(arguments, "--join-timeout", 100ms, 24h).value_or(kDefaultPatience));
  return mesh::Task{.seat = mesh::find_seat(arguments.integer("--host", 0, kMaxHosts - 1),
                                            arguments.integer("--hosts", 1, kMaxHosts)),
                    .meeting_place = *directory,
                    .listen = arguments.text("--listen").value_or(""),
                    .patience = std::chrono::round<Duration>(patience)};
}

std::vector<std::string> repeat_task(const mesh::Task& task) {
  std::vector<std::string> words{"--split=" + task.meeting_place, fmt::format("--host={}", task.seat.host),
                                 fmt::format("--hosts={}", task.seat.hosts),
                                 fmt::format("--join-timeout={}", Seconds(task.patience).count())};
  if (!task.listen.empty()) words.push_back("--listen=" + task.listen);
  return words;
}

}  // namespace cnuas::cli
