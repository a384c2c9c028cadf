#include "gpu/ptx/tokens.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.h"
#include "base/spelling.h"

namespace cnuas::gpu::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_part(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

template <typename Number, typename... Base>
bool read_whole(std::string_view text, Number& number, Base... base) {
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size();
}

std::optional<Operand> number_of(std::string_view text) {
  Operand number;
  const char mark = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : ' ';
  if (mark == 'f' || mark == 'd') {
    number.kind = mark == 'f' ? Operand::Kind::kSingle : Operand::Kind::kDouble;
    return read_whole(text.substr(2), number.value, 16) ? std::optional(number) : std::nullopt;
  }
  if (text.ends_with('U')) text.remove_suffix(1);
  if (mark == 'x' || mark == 'b' ? read_whole(text.substr(2), number.value, mark == 'x' ? 16 : 2)
                                 : read_whole(text, number.value, text.starts_with('0') ? 8 : 10)) {
    return number;
  }
  double fraction = 0;
  if (text.find_first_of(".eE") == std::string_view::npos || !read_whole(text, fraction)) return std::nullopt;
  return Operand{.kind = Operand::Kind::kDouble, .value = std::bit_cast<std::uint64_t>(fraction)};
}

}  // namespace

Tokens::Tokens(std::string_view text, std::uint32_t first_line) : rest_(text), line_(first_line) { scan(); }

void Tokens::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) refuse("this comment never ends");
      length += 2;
    } else if (std::string_view(" \t\r\n").find(rest_[0]) == std::string_view::npos) {
      return;
    }
    line_ += static_cast<std::uint32_t>(std::count(rest_.begin(), rest_.begin() + length, '\n'));
    rest_.remove_prefix(length);
  }
}

void Tokens::scan() {
  skip_blanks();
  std::size_t length = rest_.empty() ? 0 : 1;
  if (rest_.starts_with('"')) {
    while (length < rest_.size() && rest_[length] != '"') length += rest_[length] == '\\' ? 2 : 1;
    if (length++ >= rest_.size()) refuse("this string never ends");
  } else if (length > 0 && is_word_part(rest_[0])) {
    while (length < rest_.size()) {
      const bool in_exponent = is_digit(rest_[0]) && (rest_[length] == '-' || rest_[length] == '+') &&
                               (rest_[length - 1] | ' ') == 'e' && (rest_[1] | ' ') != 'x';
      if (rest_.substr(length, 2) == "::") {
        length += 2;
      } else if (is_word_part(rest_[length]) || in_exponent) {
        ++length;
      } else {
        break;
      }
    }
  }
  next_ = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

std::string_view Tokens::take() {
  if (next_.empty()) refuse("the text ends too soon");
  const std::string_view taken = next_;
  scan();
  return taken;
}

bool Tokens::take_if(std::string_view token) {
  if (next_ != token) return false;
  scan();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!take_if(token)) refuse_token(quote_word(token));
}

std::string_view Tokens::take_name() {
  if (next_.empty() || !is_word_part(next_[0]) || is_digit(next_[0]) || next_[0] == '.')
    refuse_token("a name");
  return take();
}

bool Tokens::at_number() const { return next_ == "-" || (!next_.empty() && is_digit(next_[0])); }

Operand Tokens::take_number() {
  const bool negative = take_if("-");
  std::optional<Operand> number = at_number() ? number_of(next_) : std::nullopt;
  if (!number) refuse_token("a number");
  scan();
  if (negative && number->kind == Operand::Kind::kInteger) {
    number->value = -number->value;
  } else if (negative) {
    number->value ^= std::uint64_t{1} << (number->kind == Operand::Kind::kSingle ? 31 : 63);
  }
  return *number;
}

std::uint64_t Tokens::take_count(std::uint64_t most) {
  const std::optional<Operand> number = at_number() ? number_of(next_) : std::nullopt;
  if (!number || number->kind != Operand::Kind::kInteger || number->value > most) {
    refuse_token(fmt::format("a whole number up to {}", most));
  }
  scan();
  return number->value;
}

std::string Tokens::take_string() {
  if (!next_.starts_with('"')) refuse_token("a string");
  const std::string_view quoted = take();
  std::string text;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    unsigned octal = 0;
    if (quoted[at] == '\\' && read_whole(quoted.substr(++at, 3), octal, 8)) {
      text += static_cast<char>(octal);
      at += 2;
    } else {
      text += quoted[at];
    }
  }
  return text;
}

void Tokens::skip_rest_of_line(std::uint32_t line) {
  while (!next_.empty() && line_ == line) scan();
}

const char* Tokens::skip_block() {
  if (next_ != "{") refuse_token("'{'");
  // This passes over nearly all of a library's text, so it makes tokens only where a brace may be hidden.
  for (std::size_t depth = 1; depth > 0;) {
    const auto* mark = std::find_if(rest_.begin(), rest_.end(),
                                    [](char c) { return c == '{' || c == '}' || c == '/' || c == '"'; });
    line_ += static_cast<std::uint32_t>(std::count(rest_.begin(), mark, '\n'));
    rest_.remove_prefix(mark - rest_.begin());
    scan();
    if (next_.empty()) refuse("the text ends too soon");
    depth += next_ == "{" ? 1 : next_ == "}" ? -1 : 0;
  }
  return take().end();
}

void Tokens::refuse(std::string_view problem) const { throw InputError("PTX line {}: {}", line_, problem); }

void Tokens::refuse_token(std::string_view wanted) const {
  refuse(fmt::format("expected {}, not {}", wanted, next_.empty() ? "the end" : quote_word(next_)));
}

}  // namespace cnuas::gpu::ptx
