#include "lab/split/merge.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace cnuas::lab::split {

using nlohmann::json;

Owners::Owners(const LabPlan& plan) {
  for (const BladePlan& blade : plan.blades)
    blades_.emplace(blade.name, Place{plan.placement.host_of(blade), blades_.size()});
  for (std::size_t device = 0; device < plan.switches.size(); ++device)
    switches_[plan.switches[device].name] = {plan.placement.host_of(device), blades_.size() + device};
}

// A rack has its switch's name. A "name" is a blade's, an adapter's ("a0 rxe0") or, with that type, a
// switch's.
std::optional<Owners::Place> Owners::place_of(const json& object) const {
  for (const std::string_view member : {"blade", "switch", "name", "rack"}) {
    const auto value = object.find(member);
    if (value == object.end() || !value->is_string()) continue;
    const bool is_blade = member == "blade" || (member == "name" && object.value("type", "") != "switch");
    const std::map<std::string, Place>& places = is_blade ? blades_ : switches_;
    const auto& name = value->get_ref<const std::string&>();
    const auto found = places.find(member == "name" ? name.substr(0, name.find(' ')) : name);
    return found != places.end() ? std::optional(found->second) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::size_t> Owners::host_of(const json& object) const {
  const std::optional<Place> place = place_of(object);
  return place ? std::optional(place->host) : std::nullopt;
}

json Owners::merge_list(const std::string& member, std::vector<json>& results, std::size_t own) const {
  std::multimap<std::uint64_t, json*> chosen;
  for (std::size_t host = 0; host < results.size(); ++host) {
    if (results[host].is_null()) continue;
    json& list = results[host][member];
    // A list that is about no host in particular, such as the links, is the same everywhere.
    if (host != own && !list.empty() && !place_of(list.front()) && list == results[own][member]) continue;
    for (json& item : list) {
      const std::optional<Place> place = place_of(item);
      if (place && host != (results[place->host].is_null() ? own : place->host)) continue;
      const json& id = item.contains("id") ? item["id"] : item;
      chosen.emplace(id.is_number() ? id.get<std::uint64_t>() : place.value_or(Place{}).order, &item);
    }
  }
  json merged = json::array();
  for (const auto& [order, item] : chosen) merged.push_back(std::move(*item));
  return merged;
}

json Owners::merge(std::vector<json> results, std::size_t own) const {
  for (const auto& member : results[own].items()) {
    if (member.value().is_array()) member.value() = merge_list(member.key(), results, own);
  }
  return std::move(results[own]);
}

json merge_why(const Owners& owners, std::vector<json> results, std::size_t own, std::size_t most_entries) {
  std::uint64_t left_out = 0;
  std::uint64_t made = 0;
  std::uint64_t last_id = 0;
  for (const json& result : results) {
    if (result.is_null()) continue;
    left_out += result.at("left_out").get<std::uint64_t>();
    made += result.at("made").get<std::uint64_t>();
    last_id = std::max(last_id, result.at("last_id").get<std::uint64_t>());
  }
  json merged = owners.merge(std::move(results), own);
  json& entries = merged["entries"];
  const std::size_t surplus = entries.size() - std::min(entries.size(), most_entries);
  entries.erase(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(surplus));
  merged.update({{"left_out", left_out + surplus}, {"made", made}, {"last_id", last_id}});
  return merged;
}

}  // namespace cnuas::lab::split
