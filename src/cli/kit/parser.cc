#include <CLI/CLI.hpp>
#include <span>
#include <sstream>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/kit/command.h"
#include "os/process.h"
#include "os/program.h"

namespace cnuas::cli {
namespace {

constexpr int kBadInput = 2;

void declare(CLI::App& app, const Option& option) {
  if (option.kind == Option::Kind::kFlag) {
    app.add_flag(option.names)->description(option.help);
    return;
  }
  CLI::Option* added = app.add_option(option.names)->description(option.help)->required(option.required);
  added->type_name(option.value_name);
  if (option.kind != Option::Kind::kList && option.kind != Option::Kind::kCommand) return;
  added->expected(1, -1)->take_all();
  if (added->get_positional()) added->allow_extra_args();
}

bool takes_command(const Command& command) {
  return !command.options.empty() && command.options.back().kind == Option::Kind::kCommand;
}

// How many of the words are ours to parse: all, or those before the "--" that starts another program's.
int count_own_words(const std::vector<Command>& commands, int argc, char** argv) {
  for (const Command& command : commands) {
    if (argc > 1 && command.path == argv[1] && takes_command(command)) {
      return static_cast<int>(std::find(argv, argv + argc, std::string_view("--")) - argv);
    }
  }
  return argc;
}

[[noreturn]] void refuse_without_dashes(const Command& command) {
  throw InputError("give the command after '--', as in: cnuas {0} ... -- PROGRAM; see `cnuas {0} --help`",
                   command.path);
}

const CLI::App& deepest_chosen(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : deepest_chosen(*app.get_subcommands().front());
}

[[noreturn]] void refuse_option(const Command& command, const std::string& typed) {
  std::vector<std::string> keys{"--help"};
  for (const Option& option : command.options) {
    if (!option.is_positional()) keys.push_back(option.spelling());
  }
  throw InputError("there is no option {}; {}", quote_word(typed),
                   suggest_spelling(typed, std::vector<std::string_view>(keys.begin(), keys.end())));
}

// Throws something more helpful than "not expected", where there is such a thing.
void explain_extra_word(const CLI::App& chosen, const Command* command, bool has_dashes) {
  if (command != nullptr && takes_command(*command) && !has_dashes) refuse_without_dashes(*command);
  std::vector<std::string_view> names;
  for (const CLI::App* member : chosen.get_subcommands(nullptr)) names.emplace_back(member->get_name());
  const std::vector<std::string> extra = chosen.remaining();
  if (extra.empty()) return;
  if (command != nullptr && extra.front().starts_with("--") && extra.front() != "--") {
    refuse_option(*command, extra.front().substr(0, extra.front().find('=')));
  }
  if (!names.empty() && !extra.front().starts_with('-')) {
    throw InputError("there is no command {}; {}", quote_word(extra.front()),
                     suggest_spelling(extra.front(), names));
  }
}

// "cnuas shelf load RACK [WATTS]". Words in the wrong order are the commonest slip, and this shows the right
// one.
std::string usage_of(const std::string& program, const Command* command) {
  if (command == nullptr) return program + " COMMAND";
  std::string usage = command->path.empty() ? program : program + " " + command->path;
  for (const Option& option : command->options) {
    if (!option.is_positional()) {
      if (option.required) usage += fmt::format(" {} {}", option.spelling(), option.value_name);
    } else if (option.kind == Option::Kind::kCommand) {
      usage += fmt::format(" -- {}...", option.names);
    } else {
      const std::string words = option.names + (option.kind == Option::Kind::kList ? "..." : "");
      usage += option.required ? " " + words : " [" + words + "]";
    }
  }
  return usage;
}

Arguments collect(const CLI::App& app, const Command& command, std::span<char*> foreign_words) {
  Arguments::Values values;
  for (const Option& option : command.options) values[option.spelling()] = app[option.spelling()]->results();
  if (takes_command(command)) {
    std::vector<std::string>& words = values[command.options.back().spelling()];
    if (!words.empty() && !foreign_words.empty()) {
      throw InputError("{} was not expected before '--'; see `cnuas {} --help`", quote_word(words.front()),
                       command.path);
    }
    if (foreign_words.size() < 2) refuse_without_dashes(command);
    words.assign(foreign_words.begin() + 1, foreign_words.end());
  }
  return Arguments(std::move(values));
}

bool asks_for_commands(int argc, char** argv) {
  return argc == 2 && std::string_view(argv[1]) == "--commands";
}

int list_commands(const std::string& summary, const std::vector<Command>& commands) {
  // In the order of Parameter::Kind.
  constexpr const char* kKinds[] = {"flag", "value", "list", "command", "value", "value", "value"};
  if (!summary.empty()) fmt::print("group\t\t{}\n", summary);
  for (const Command& command : commands) {
    const char* kind = command.is_part ? "part" : command.run ? "command" : "group";
    fmt::print("{}\t{}\t{}\n", kind, command.path, command.summary);
    if (!command.run) continue;
    for (const Option& option : command.options) {
      fmt::print("option\t{}\t{}\t{}\t{}\t{}\t{}\n", option.spelling(), kKinds[static_cast<int>(option.kind)],
                 option.required ? "required" : "optional", option.help, option.names, option.value_name);
    }
  }
  return 0;
}

void hand_over_to_part(const std::vector<Command>& commands, int argc, char** argv) {
  for (const Command& command : commands) {
    if (!command.is_part || argc < 2 || command.path != argv[1]) continue;
    std::vector<std::string> words(argv + 1, argv + argc);
    words.front() = os::find_beside_us("cnuas-" + command.path);
    os::exec_command(words);
  }
}

int parse_and_run(CLI::App& program, const std::vector<Command>& commands, int argc, char** argv) {
  std::map<std::string, CLI::App*> apps{{"", &program}};
  std::map<const CLI::App*, const Command*> command_of;
  for (const Command& command : commands) {
    if (!command.path.empty()) {
      const std::size_t space = command.path.rfind(' ');
      CLI::App* parent = apps.at(space == std::string::npos ? "" : command.path.substr(0, space));
      apps[command.path] = parent->add_subcommand(command.path.substr(space + 1), command.summary);
    }
    CLI::App* app = apps.at(command.path);
    command_of[app] = &command;
    for (const Option& option : command.options) declare(*app, option);
  }

  const int own_words = count_own_words(commands, argc, argv);
  try {
    program.parse(own_words, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {  // --help and --version
      std::ostringstream text;
      program.exit(error, text);
      fmt::print("{}", text.view());
      return 0;
    }
    const CLI::App& chosen = deepest_chosen(program);
    if (error.get_exit_code() == static_cast<int>(CLI::ExitCodes::ExtrasError)) {
      explain_extra_word(chosen, command_of[&chosen], own_words != argc);
    }
    throw InputError("{}; the form is `{}`, and --help says more", error.what(),
                     usage_of(program.get_name(), command_of[&chosen]));
  }

  const CLI::App* chosen = &deepest_chosen(program);
  const Command* command = command_of[chosen];
  if (command == nullptr || !command->run) {
    fmt::print(stderr, "{}", program.help());
    return kBadInput;
  }
  return command->run(collect(*chosen, *command, {argv + own_words, argv + argc}));
}

}  // namespace

int run_program(const std::string& name, const std::string& summary, const std::vector<Command>& commands,
                int argc, char** argv) {
  return os::run_main(name, [&] {
    if (asks_for_commands(argc, argv)) return list_commands(summary, commands);
    hand_over_to_part(commands, argc, argv);
    CLI::App program(summary, name);
    program.set_version_flag("--version", name + " " CNUAS_VERSION);
    program.require_subcommand(0, 1);
    return parse_and_run(program, commands, argc, argv);
  });
}

int run_part(const std::vector<Command>& commands, int argc, char** argv) {
  if (asks_for_commands(argc, argv))
    return os::run_main("cnuas", [&] { return list_commands("", commands); });
  std::string word = commands.front().path;
  std::vector<char*> words(argv, argv + argc);
  words.insert(words.begin() + 1, word.data());
  return run_program("cnuas", "", commands, argc + 1, words.data());
}

}  // namespace cnuas::cli
