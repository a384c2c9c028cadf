#include "base/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace cnuas {
namespace {

constexpr std::size_t kLongestWordShown = 80;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[i - 1]));
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggest_spelling(std::string_view word, const std::vector<std::string_view>& known) {
  word = word.substr(0, kLongestWordShown);
  std::size_t least = std::max<std::size_t>(2, word.size() / 3) + 1;
  std::string_view closest;
  std::string all;
  for (const std::string_view candidate : known) {
    if (const std::size_t distance = edit_distance(word, candidate); distance < least) {
      least = distance;
      closest = candidate;
    }
    all += fmt::format("{}{}", all.empty() ? "" : ", ", candidate);
  }
  return closest.empty() ? "the choices are: " + all : fmt::format("did you mean '{}'?", closest);
}

std::string quote_word(std::string_view word) {
  std::string shown = "'";
  for (const unsigned char letter : word.substr(0, kLongestWordShown)) {
    shown +=
        std::iscntrl(letter) ? fmt::format("\\x{:02x}", letter) : std::string(1, static_cast<char>(letter));
  }
  return shown + (word.size() > kLongestWordShown ? "...'" : "'");
}

}  // namespace cnuas
