#include "base/parameter.h"

#include <algorithm>
#include <cctype>

namespace cnuas {

std::string Parameter::key() const {
  std::string key = spelling();
  key.erase(0, key.find_first_not_of('-'));
  for (char& letter : key) letter = letter == '-' ? '_' : static_cast<char>(std::tolower(letter));
  return key;
}

std::string option_for_key(std::string key) {
  std::replace(key.begin(), key.end(), '_', '-');
  return key.insert(0, "--");
}

}  // namespace cnuas
