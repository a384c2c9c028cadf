// SimAI.conf: the switch, link and transport settings of a SimAI run.
#pragma once

#include <map>
#include <string>

#include "predict/network/settings.h"

namespace cnuas::predict {

class SimaiConf {
 public:
  // Refuses unknown and repeated keys, because SimAI's own reader would misread the file silently.
  SimaiConf(std::string_view text, std::string file);

  static std::vector<std::string_view> effective_keys();  // those that are not ignored

  // Replaces one key, from text such as "BUFFER_SIZE 16".
  void override(std::string_view text, const std::string& place);
  // Refuses the file unless a numeric key has this value, or is absent and SimAI then takes this value.
  void require(std::string_view key, double value, std::string_view reason) const;
  double number(std::string_view key) const;  // SimAI's default if the key is absent
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;
  // Also gives `topology` the links' default error rate.
  NetworkSettings settings_for(Topology& topology) const;

 private:
  struct Value {
    std::string place;
    std::vector<double> numbers;
  };

  void read(std::string_view text, const std::string& file, bool overriding);
  std::int64_t integer(std::string_view key) const { return static_cast<std::int64_t>(number(key)); }
  double at_rate(std::string_view key, const Topology& topology, const Link& link) const;
  std::map<BitRate, EcnRamp> ecn_ramps(const Topology& topology) const;
  DcqcnSettings dcqcn() const;

  std::string file_;
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace cnuas::predict
