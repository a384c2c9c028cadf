// Something that a user can give to a command, to a REST route or in a table of a lab file.
#pragma once

#include <string>

namespace cnuas {

struct Parameter {
  enum class Kind {
    kFlag,     // true or false; on a command line, there or not
    kValue,    // text or a number, for the command to make sense of
    kList,     // of those. An option is repeated, and a positional takes all the remaining words.
    kCommand,  // the last positional: all that follows "--", which must be there, for another program
    kText,
    kInteger,
    kNumber,
  };

  // As on a command line: "--queue-kib", "-o,--out", or a word in capitals ("BLADE") for a positional.
  std::string names;
  std::string help;
  Kind kind = Kind::kValue;
  bool required = false;
  std::string value_name;  // shown in the help, as in "--out DIR"

  bool is_positional() const { return !names.starts_with('-'); }
  // The last of `names`: "--out".
  std::string spelling() const { return names.substr(names.rfind(',') + 1); }
  // In JSON, in a query and in a lab file: "queue_kib", "out", "blade".
  std::string key() const;
};

// The option whose key that is: "--queue-kib" for "queue_kib".
std::string option_for_key(std::string key);

}  // namespace cnuas
