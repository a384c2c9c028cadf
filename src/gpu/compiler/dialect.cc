#include "gpu/compiler/dialect.h"

#include <sstream>

namespace cnuas::gpu::compiler {
namespace {

std::string with_launches_joined(std::string text) {
  constexpr char kBlanks[] = " \t";
  const auto join = [&](std::size_t pair, char bracket) {
    const std::size_t third = text.find_first_not_of(kBlanks, pair + 2);
    if (third == std::string::npos || text[third] != bracket) return false;
    std::swap(text[pair + 2], text[third]);
    return true;
  };
  bool open = false, quoted = false;
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    quoted = text[at] != '\n' && quoted != (text[at] == '"');
    if (quoted) continue;
    if (text[at] == ';') open = false;
    // `operator<< <T>` is left alone.
    if (text.compare(at, 2, "<<") == 0 &&
        !std::string_view(text).substr(0, text.find_last_not_of(kBlanks, at - 1) + 1).ends_with("operator"))
      open |= join(at, '<');
    if (open && text.compare(at, 2, ">>") == 0) join(at, '>');
  }
  return text;
}

std::string with_registers_escaped(std::string line) {
  // Only a statement with operands gives the percent sign a meaning.
  if (line.find("asm") == std::string::npos || line.find("\"=") == std::string::npos) return line;
  for (const char* name : {"%lane", "%warpid", "%nwarpid", "%smid", "%nsmid", "%clock", "%globaltimer",
                           "%tid.", "%ntid.", "%ctaid.", "%nctaid."}) {
    for (std::size_t at = 0; (at = line.find(name, at + 1)) != std::string::npos;) {
      if (line[at - 1] != '%') line.insert(at++, "%");
    }
  }
  return line;
}

}  // namespace

std::string in_clangs_dialect(std::string text) {
  std::istringstream lines(with_launches_joined(std::move(text)));
  std::string mended;
  for (std::string line; std::getline(lines, line);)
    mended += with_registers_escaped(line) + (lines.eof() ? "" : "\n");
  return mended;
}

}  // namespace cnuas::gpu::compiler
