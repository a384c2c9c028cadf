#include "predict/network/word_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::predict {
namespace {

bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

}  // namespace

WordReader::WordReader(std::string_view text, std::string file, bool has_lines)
    : rest_(text),
      file_(std::move(file)),
      has_lines_(has_lines),
      ends_in_word_(!text.empty() && !is_space(text.back())) {
  skip_space();
}

void WordReader::skip_space() {
  for (; !rest_.empty() && is_space(rest_.front()); rest_.remove_prefix(1)) {
    if (rest_.front() == '\n' || (rest_.front() == '\r' && !rest_.starts_with("\r\n"))) ++next_line_;
  }
}

std::string WordReader::place() const { return has_lines_ ? fmt::format("{}:{}", file_, line_) : file_; }

void WordReader::refuse(std::string_view problem) const { throw InputError("{}: {}", place(), problem); }

std::string_view WordReader::word(std::string_view what) {
  if (at_end()) refuse(fmt::format("the {} ends where {} should be", has_lines_ ? "file" : "value", what));
  line_ = next_line_;
  const std::string_view word(rest_.begin(), std::find_if(rest_.begin(), rest_.end(), is_space));
  rest_.remove_prefix(word.size());
  skip_space();
  return last_word_ = word;
}

void WordReader::refuse_cut_number(std::vector<std::string_view>& column) const {
  const auto says_more = [this](std::string_view other) {
    return other.starts_with(last_word_) && parse_number(other) != parse_number(last_word_);
  };
  if (has_lines_ && ends_in_word_ && at_end() && !column.empty() && std::ranges::all_of(column, says_more))
    refuse(fmt::format(
        "the file ends in {} with no newline, where the number before is {}, so it seems cut short; "
        "restore the rest, or add a newline if that number is meant",
        quote_word(last_word_), quote_word(column.back())));
  column.push_back(last_word_);
}

std::int64_t WordReader::integer(std::string_view what, std::int64_t min, std::int64_t max) {
  const std::string_view text = word(what);
  const auto value = parse_whole_number(text);
  if (!value || *value < min || *value > max)
    refuse(fmt::format("{} must be a whole number from {} to {}, not {}", what, min, max, quote_word(text)));
  return *value;
}

double WordReader::number(std::string_view what, double min, double max) {
  const std::string_view text = word(what);
  const auto value = parse_number(text);
  if (!value || *value < min || *value > max)
    refuse(fmt::format("{} must be a number from {} to {}, not {}", what, min, max, quote_word(text)));
  return *value;
}

BitRate WordReader::rate(std::string_view what, BitRate min) {
  const std::string_view text = word(what);
  try {
    return Accepted<BitRate>{min, kMaxRate}.parse(text);
  } catch (const InputError& problem) {
    refuse(
        fmt::format("{} must be a rate such as 100Gbps, not {}: {}", what, quote_word(text), problem.what()));
  }
}

Duration WordReader::time(std::string_view what, Duration min, Duration max) {
  const std::string_view text = word(what);
  try {
    return Accepted<Duration>{min, max}.parse(text);
  } catch (const InputError& problem) {
    refuse(fmt::format("{} must be a time such as 0.0005ms, not {}: {}", what, quote_word(text),
                       problem.what()));
  }
}

}  // namespace cnuas::predict
