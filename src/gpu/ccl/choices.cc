#include "gpu/ccl/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/spelling.h"
#include "gpu/ccl/job_error.h"

namespace cnuas::gpu::ccl {
namespace {

// A word of a list, and the algorithms or collectives that it stands for, with a bit for each.
struct Name {
  std::string_view word;
  std::uint8_t bits;
};
using Names = std::span<const Name>;

template <typename Choice>
constexpr std::uint8_t bit(Choice choice) {
  return 1 << static_cast<int>(choice);
}

constexpr Name kCollectiveNames[] = {{"AllReduce", bit(Kind::kAllReduce)},
                                     {"AllGather", bit(Kind::kAllGather)},
                                     {"ReduceScatter", bit(Kind::kReduceScatter)},
                                     {"Broadcast", bit(Kind::kBroadcast)},
                                     {"Reduce", bit(Kind::kReduce)}};

// As NCCL does, this passes over empty pieces and keeps spaces.
std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(separator));
    if (!piece.empty()) pieces.push_back(piece);
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return pieces;
}

std::uint8_t bits_of(std::string_view word, Names names, const char* variable) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<std::string_view> known;
  for (const Name& name : names) {
    if (std::ranges::equal(name.word, word, {}, lower, lower)) return name.bits;
    known.push_back(name.word);
  }
  throw JobError(JobError::Cause::kUsage,
                 fmt::format("{}: {} is not one of {}", variable, quote_word(word), fmt::join(known, ", ")));
}

Algorithms parse(std::string_view text, Names names, const char* variable) {
  Algorithms choice;
  for (const std::string_view entry : pieces_of(text, ';')) {
    const std::vector<std::string_view> parts = pieces_of(entry, ':');
    const bool is_for_one = parts.size() > 1;
    if (parts.empty() || (!is_for_one && entry.data() != text.data())) {
      throw JobError(JobError::Cause::kUsage,
                     fmt::format("{}: {} needs a collective and a list, as in AllReduce:{}", variable,
                                 quote_word(entry), names.front().word));
    }
    const unsigned collectives = is_for_one ? bits_of(parts[0], kCollectiveNames, variable) : ~0U;
    const std::string_view list = parts[is_for_one ? 1 : 0];
    const bool excludes = list.starts_with('^');
    std::uint8_t listed = 0;
    for (const std::string_view word : pieces_of(list.substr(excludes ? 1 : 0), ','))
      listed |= bits_of(word, names, variable);
    for (std::size_t kind = 0; kind < choice.barred.size(); ++kind) {
      if ((collectives & bit(kind)) != 0) choice.barred[kind] = excludes ? listed : ~listed;
    }
  }
  return choice;
}

}  // namespace

Algorithms parse_algorithms(std::string_view text) {
  // NVLS is NCCL's offload to a switch. Its others are not here.
  constexpr Name kNames[] = {{"Ring", bit(Algorithm::kRing)},
                             {"Tree", bit(Algorithm::kTree)},
                             {"Offload", bit(Algorithm::kOffload)},
                             {"NVLS", bit(Algorithm::kOffload)},
                             {"NVLSTree", 0},
                             {"CollNetDirect", 0},
                             {"CollNetChain", 0},
                             {"PAT", 0}};
  return parse(text, kNames, "NCCL_ALGO");
}

void check_protocols(std::string_view text) {
  constexpr Name kNames[] = {{"Simple", 0}, {"LL", 0}, {"LL128", 0}};
  parse(text, kNames, "NCCL_PROTO");
}

}  // namespace cnuas::gpu::ccl
