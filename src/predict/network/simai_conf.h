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

  static std::vector<std::string_view> keys();
  static bool changes_results(std::string_view key);
  static bool is_only_for_hpcc(std::string_view key);

  // Replaces one key, from text such as "BUFFER_SIZE 16".
  void override(std::string_view text, const std::string& place);
  // Refuses the file unless a numeric key has this value, or is absent and SimAI then takes this value.
  void require(std::string_view key, double value, std::string_view reason) const;
  bool names_hpcc() const;
  double number(std::string_view key) const;  // SimAI's default if the key is absent
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;
  // Also gives `topology` the links' default error rate.
  NetworkSettings settings_for(Topology& topology) const;
  // Changes only what the keys that are present stand for, in settings that came from elsewhere.
  void lay_over(NetworkSettings& settings, Topology& topology) const;
  // What a key does that its reader would not expect.
  std::vector<std::string> notes() const;

 private:
  struct Value {
    std::string place;
    std::vector<double> numbers;
  };

  void read(std::string_view text, const std::string& file, bool overriding);
  std::int64_t integer(std::string_view key) const { return static_cast<std::int64_t>(number(key)); }
  double at_rate(std::string_view key, const Topology& topology, const Link& link) const;
  // With `whole`, an absent key stands for SimAI's default; without, it leaves its setting alone.
  void apply(NetworkSettings& settings, Topology& topology, bool whole) const;
  void apply_ecn(std::map<BitRate, EcnRamp>& ramps, const Topology& topology, bool whole) const;
  void apply_dcqcn(DcqcnSettings& dcqcn, bool whole) const;
  void apply_hpcc(HpccSettings& hpcc, bool whole) const;
  void apply_transport(Transport& transport, bool whole) const;
  bool has(std::string_view key) const { return values_.contains(key); }

  std::string file_;
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace cnuas::predict
