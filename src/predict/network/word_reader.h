#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "predict/network/units.h"

namespace cnuas::predict {

// Reads SimAI's three kinds of file, which are all words separated by any white space.
// `what` names the expected word in messages, as in "the rate of link 12".
class WordReader {
 public:
  // `text` must outlive the reader and the words that it gives.
  // Messages leave out the line if not `has_lines`, as for the value of an option.
  WordReader(std::string_view text, std::string file, bool has_lines = true);

  bool at_end() const { return rest_.empty(); }
  bool at_line_end() const { return at_end() || next_line_ != line_; }
  int line() const { return line_; }  // of the word read last
  std::string place() const;          // "file:line"

  std::string_view word(std::string_view what);
  std::int64_t integer(std::string_view what, std::int64_t min, std::int64_t max);
  double number(std::string_view what, double min, double max);
  BitRate rate(std::string_view what, BitRate min = kMinRate);
  Duration time(std::string_view what, Duration min, Duration max);

  // Call it on reading each number of a column. Files may lack a last newline, so a cut inside the very last
  // number shows only if all the others of its column start with what is left of it, and say more.
  void refuse_cut_number(std::vector<std::string_view>& column) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  void skip_space();

  std::string_view rest_;
  std::string_view last_word_;
  std::string file_;
  bool has_lines_;
  bool ends_in_word_;
  int line_ = 1;
  int next_line_ = 1;
};

}  // namespace cnuas::predict
