#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cnuas {

// The end of a message about a word that is not among `known`: "did you mean 'blades'?" if one is close,
// and otherwise the list of them.
std::string suggest_spelling(std::string_view word, const std::vector<std::string_view>& known);

// A user's word in quotes, cut short and with control characters escaped, so that it is safe in a message.
std::string quote_word(std::string_view word);

}  // namespace cnuas
