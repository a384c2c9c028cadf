#include "rdma/fabric/dcb.h"

#include <algorithm>
#include <numeric>

#include "base/quantity.h"
#include "rdma/fabric/setting.h"

namespace cnuas::rdma {
namespace {

constexpr Accepted<BitRate> kPortRate{BitRate::mbps(1), BitRate::gbps(1600)};
constexpr ByteSize kLargestQueue = ByteSize::mib(64);

std::string without_spaces(std::string_view text) {
  std::string kept(text);
  std::erase(kept, ' ');
  return kept;
}

BitRate parse_port_rate(std::string_view text) {
  if (text == "none") return {};
  return kPortRate.parse(text, "give none, or bits a second as in 2.5Gb/s");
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

template <ByteSize Dcb::*Field, int SmallestKib>
void parse_kib(Dcb& dcb, std::string_view text) {
  dcb.*Field = Accepted<ByteSize>{ByteSize::kib(SmallestKib), kLargestQueue, "KiB"}.parse(text);
}

}  // namespace

const std::vector<Setting<Dcb>>& dcb_settings() {
  using enum Parameter::Kind;
  using Text = std::string_view;
  constexpr int kOneJumboFrame = 10;
  static const std::vector<Setting<Dcb>> kAll{
      {"rate", "the port's rate, such as 1Gb/s or 400Mb/s, or none", kText,
       [](Dcb& dcb, Text text) { dcb.rate = parse_port_rate(text); }},
      {"queue_kib", "the size of the output queue of each priority without PFC (1024)", kValue,
       parse_kib<&Dcb::queue, kOneJumboFrame>},
      {"pfc", "the lossless priorities, such as 3,4, or all or none", kText,
       [](Dcb& dcb, Text text) { dcb.pfc = parse_priorities(text); }},
      {"pause_kib", "pause the sender when this much of one priority from it is waiting (256)", kValue,
       parse_kib<&Dcb::pause, kOneJumboFrame>},
      {"ets", "priorities with their percentages, such as 3:70,4:30, or none; the rest are strict", kText,
       [](Dcb& dcb, Text text) { dcb.ets = parse_shares(text); }},
      {"ecn", "the priorities whose packets are marked, such as 3, or all or none", kText,
       [](Dcb& dcb, Text text) { dcb.ecn = parse_priorities(text); }},
      {"ecn_min_kib", "the depth at which marking starts (32)", kValue, parse_kib<&Dcb::ecn_min, 0>},
      {"ecn_max_kib", "the depth above which every packet is marked (512)", kValue,
       parse_kib<&Dcb::ecn_max, 0>},
      {"ecn_probability", "the chance of a mark at the maximum depth (0.1)", kNumber,
       [](Dcb& dcb, Text text) { dcb.ecn_probability = parse_number(text, 0, 1); }},
      {"dcqcn", "on or off: whether the adapter on the port slows down for marks", kText,
       [](Dcb& dcb, Text text) { dcb.dcqcn = parse_boolean(text); }}};
  return kAll;
}

void check_dcb(const Dcb& dcb) {
  if (dcb.ecn_min > dcb.ecn_max)
    throw InputError("'ecn_min_kib' is {}, above 'ecn_max_kib' at {}; lower it", dcb.ecn_min.in_kib(),
                     dcb.ecn_max.in_kib());
  if (dcb.dcqcn && dcb.rate.is_zero())
    throw InputError("DCQCN starts from the port's rate; give a 'rate' too, or turn 'dcqcn' off");
}

std::string rate_text(BitRate rate) {
  if (rate.is_zero()) return "none";
  const auto bits = static_cast<double>(rate.bits_per_second());
  return bits >= 1e9 ? fmt::format("{:.6g}Gb/s", bits / 1e9) : fmt::format("{:.6g}Mb/s", bits / 1e6);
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
