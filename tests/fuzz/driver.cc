// Joins a Target to libFuzzer.
#include <filesystem>
#include <fstream>
#include <set>

#include "base/random.h"
#include "target.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace cnuas::fuzz {
namespace {

constexpr std::string_view kSeparators = " \t\r\n,;:[](){}<>\"";
// Those round which limits and overflows lie.
constexpr std::string_view kNumbers =
    "0 1 2 3 7 8 31 32 33 64 255 256 1024 4096 65535 65536 1000000 2147483647 2147483648 4294967295 "
    "4294967296 "
    "1099511627776 9223372036854775807 9223372036854775808 18446744073709551615 -1 -2147483648 "
    "-9223372036854775808 0.5 1e-9 1e18 1e308 nan inf";

struct Piece {
  std::size_t start = 0, size = 0;
};

std::vector<Piece> split(std::string_view text, std::string_view separators) {
  std::vector<Piece> pieces;
  for (std::size_t end = 0, start = 0; (start = text.find_first_not_of(separators, end)) < text.size();) {
    end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back({start, end - start});
  }
  return pieces;
}

const Target& the_target() {
  static const Target kTarget = [] {
    Target made = target();
    if (made.words.empty()) return made;
    std::set<std::string> words(made.words.begin(), made.words.end());
    for (const std::string& seed : made.seeds) {
      for (const Piece word : split(seed.substr(1), kSeparators))
        words.insert(seed.substr(1 + word.start, word.size));
    }
    made.words.assign(words.begin(), words.end());
    return made;
  }();
  return kTarget;
}

void write_seeds(const std::filesystem::path& corpus) {
  std::vector<std::string> seeds = the_target().seeds;
  RandomStream random(1);
  for (int count = 0; count < 32 && the_target().words.empty(); ++count) {
    for (char& letter : seeds.emplace_back(16 + 8 * count, '\0')) letter = static_cast<char>(random.next());
  }
  for (std::size_t index = 0; index < seeds.size(); ++index)
    std::ofstream(corpus / fmt::format("seed-{}", index), std::ios::binary) << seeds[index];
}

// Changing bytes seldom leaves text that parses, so this changes a word, a part of one, or a line.
void reword(std::string& text, RandomStream& random) {
  static const std::vector<Piece> kNumberPlaces = split(kNumbers, " ");
  const auto any_of = [&](const auto& all) { return all[random.below(all.size())]; };
  const std::uint64_t how = random.below(8);
  const std::string separators = how < 2 ? "\n" : std::string(kSeparators) + (how % 2 == 0 ? "." : "");
  const std::vector<Piece> pieces = split(text, separators);
  if (pieces.empty()) return;
  const Piece chosen = any_of(pieces);
  const Piece other = any_of(pieces);
  const Piece number = any_of(kNumberPlaces);
  const bool is_number = text[chosen.start] >= '0' && text[chosen.start] <= '9';
  if (how == 0) {
    text.erase(chosen.start, chosen.size);
  } else if (how == 1) {
    text.insert(chosen.start, text.substr(other.start, other.size) + "\n");
  } else if (how < 4) {
    text.replace(chosen.start, chosen.size, text.substr(other.start, other.size));
  } else if (is_number ? !random.chance(0.2) : random.chance(0.2)) {
    text.replace(chosen.start, chosen.size, kNumbers.substr(number.start, number.size));
  } else {
    text.replace(chosen.start, chosen.size, any_of(the_target().words));
  }
}

}  // namespace

// The seeds go into the corpus, which is the first directory among the arguments.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::span all(*arguments, *count);
  const auto corpus =
      std::ranges::find_if(all, [](const char* word) { return std::filesystem::is_directory(word); });
  if (corpus != all.end()) write_seeds(*corpus);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  RandomStream random(seed);
  if (the_target().words.empty() || size < 2 || random.chance(0.25))
    return LLVMFuzzerMutate(data, size, max_size);
  std::string text(data + 1, data + size);
  reword(text, random);
  return 1 + text.copy(reinterpret_cast<char*>(data + 1), max_size - 1);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input({data, size});
  the_target().run(input);
  return 0;
}

}  // namespace cnuas::fuzz
