// Commands as plain data. Only parser.cc sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/parameter.h"

namespace cnuas::cli {

// A command line's word for it.
using Option = Parameter;

// What the user typed. An option is looked up by the last of its names: "--out" or "FILE".
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;
  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return !list(name).empty(); }
  const std::vector<std::string>& list(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  // These throw InputError for what is not a number, or is out of range.
  std::optional<std::int64_t> integer(const std::string& name, std::int64_t min, std::int64_t max) const;
  std::optional<double> number(const std::string& name, double min, double max) const;

 private:
  Values values_;
};

struct Command {
  std::string path;  // "sim run"; a group ("sim") is listed before its members
  std::string summary;
  std::vector<Option> options;
  std::function<int(const Arguments&)> run;  // gives the exit status; a group may have none
  // `cnuas WORD` is handed over to the program cnuas-WORD. Host mode then needs neither its build time nor
  // its libraries.
  bool is_part = false;
};

// Parses the command line, runs the chosen command and turns its exceptions into a message and a status.
// A command with an empty path is the program itself.
//
// `--commands` alone lists them, and REST, the manual pages and completion are made from that. Lines have
// tabs between their columns: "part|group|command PATH SUMMARY", and after a command its options, as
// "option NAME flag|value|list|command required|optional HELP ALL_NAMES VALUE_NAME".
int run_program(const std::string& name, const std::string& summary, const std::vector<Command>& commands,
                int argc, char** argv);

// The main function of cnuas-WORD, which behaves as `cnuas WORD`. The first command's path is WORD.
int run_part(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace cnuas::cli
