#include "rdma/fabric/dcb.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "rdma/fabric/setting.h"

namespace cnuas::rdma {
namespace {

constexpr double kSlowest = 1e6;
constexpr double kFastest = 1.6e12;
constexpr std::uint32_t kLargestKib = 65536;

std::string without_spaces(std::string_view text) {
  std::string kept(text);
  std::erase(kept, ' ');
  return kept;
}

// A bare number and "GB/s" are refused: either could be meant in more than one way.
std::uint64_t parse_rate(std::string_view given) {
  if (given == "none") return 0;
  const std::string text = without_spaces(given);
  double number = 0;
  const std::string_view unit = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::array<std::string_view, 5> endings{"", "b/s", "bps", "bit", "bit/s"};
  if (!unit.empty() && std::ranges::count(endings, unit.substr(1)) != 0) {
    const int prefix = std::toupper(static_cast<unsigned char>(unit[0]));
    const double rate = number * (prefix == 'G' ? 1e9 : prefix == 'M' ? 1e6 : 0);
    if (rate >= kSlowest && rate <= kFastest) return static_cast<std::uint64_t>(std::llround(rate));
  }
  throw InputError("give bits a second from 1Mb/s to 1600Gb/s, as in 2.5Gb/s, or none");
}

std::vector<std::string> split_list(std::string_view given) {
  const std::string text = without_spaces(given);
  std::vector<std::string> items;
  for (std::size_t start = 0, end = 0; text != "none" && start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    items.push_back(text.substr(start, end - start));
  }
  return items;
}

bool is_priority(std::string_view text) { return text.size() == 1 && text[0] >= '0' && text[0] <= '7'; }

PrioritySet parse_priorities(std::string_view text) {
  if (text == "all") return 0xFF;
  PrioritySet priorities = 0;
  for (const std::string& item : split_list(text)) {
    if (!is_priority(item)) throw InputError("give priorities from 0 to 7, as in 3,4, or all, or none");
    priorities |= only(item[0] - '0');
  }
  return priorities;
}

EtsShares parse_shares(std::string_view text) {
  EtsShares shares{};
  for (const std::string& item : split_list(text)) {
    if (item.find(':') != 1 || !is_priority(item.substr(0, 1)) || shares[item[0] - '0'] != 0)
      throw InputError("give each priority once with its percentage, as in 3:70,4:30, or none");
    shares[item[0] - '0'] = static_cast<std::uint8_t>(parse_integer(item.substr(2), 1, 100));
  }
  if (const int total = std::accumulate(shares.begin(), shares.end(), 0); total != 0 && total != 100)
    throw InputError("the percentages add up to {}, and must to 100", total);
  return shares;
}

template <std::uint32_t Dcb::*Field, std::uint32_t Smallest>
void parse_kib(Dcb& dcb, std::string_view text) {
  dcb.*Field = parse_integer(text, Smallest, kLargestKib);
}

}  // namespace

const std::vector<Setting<Dcb>>& dcb_settings() {
  using enum SettingKind;
  using Text = std::string_view;
  constexpr std::uint32_t kOneJumboFrame = 10;
  static const std::vector<Setting<Dcb>> kAll{
      {"rate", "the port's rate, such as 1Gb/s or 400Mb/s, or none", kText,
       [](Dcb& dcb, Text text) { dcb.bits_per_second = parse_rate(text); }},
      {"queue_kib", "what may wait to leave, for each priority without PFC (1024)", kInteger,
       parse_kib<&Dcb::queue_kib, kOneJumboFrame>},
      {"pfc", "the lossless priorities, such as 3,4, or all or none", kText,
       [](Dcb& dcb, Text text) { dcb.pfc = parse_priorities(text); }},
      {"pause_kib", "pause the sender when this much of one priority from it is waiting (256)", kInteger,
       parse_kib<&Dcb::pause_kib, kOneJumboFrame>},
      {"ets", "priorities with their percentages, such as 3:70,4:30, or none; the rest are strict", kText,
       [](Dcb& dcb, Text text) { dcb.ets = parse_shares(text); }},
      {"ecn", "the priorities whose packets are marked, such as 3, or all or none", kText,
       [](Dcb& dcb, Text text) { dcb.ecn = parse_priorities(text); }},
      {"ecn_min_kib", "the depth at which marking starts (32)", kInteger, parse_kib<&Dcb::ecn_min_kib, 0>},
      {"ecn_max_kib", "the depth above which every packet is marked (512)", kInteger,
       parse_kib<&Dcb::ecn_max_kib, 0>},
      {"ecn_probability", "the chance of a mark just below that depth (0.1)", kNumber,
       [](Dcb& dcb, Text text) { dcb.ecn_probability = parse_number(text, 0, 1); }},
      {"dcqcn", "on or off: whether the adapter on the port slows down for marks", kText,
       [](Dcb& dcb, Text text) { dcb.dcqcn = parse_boolean(text); }}};
  return kAll;
}

void check_dcb(const Dcb& dcb) {
  if (dcb.ecn_min_kib > dcb.ecn_max_kib)
    throw InputError("'ecn_min_kib' is {}, above 'ecn_max_kib' at {}; lower it", dcb.ecn_min_kib,
                     dcb.ecn_max_kib);
  if (dcb.dcqcn && dcb.bits_per_second == 0)
    throw InputError("DCQCN starts from the port's rate; give a 'rate' too, or turn 'dcqcn' off");
}

std::string rate_text(std::uint64_t bits_per_second) {
  const auto rate = static_cast<double>(bits_per_second);
  if (bits_per_second == 0) return "none";
  return rate >= 1e9 ? fmt::format("{:.6g}Gb/s", rate / 1e9) : fmt::format("{:.6g}Mb/s", rate / 1e6);
}

std::string priorities_text(PrioritySet priorities) {
  std::string text;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if ((priorities & only(priority)) != 0) text += fmt::format(",{}", priority);
  }
  return text.empty() ? "none" : text.substr(1);
}

std::string shares_text(const EtsShares& shares) {
  std::string text;
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if (shares[priority] != 0) text += fmt::format(",{}:{}", priority, shares[priority]);
  }
  return text.empty() ? "none" : text.substr(1);
}

}  // namespace cnuas::rdma
