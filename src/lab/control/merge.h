// How the results of a split lab's hosts make one.
//
// Each host has all the lab's devices, but those that run elsewhere are only shadows, and its result may list
// them too. A merge starts from the result of the host that was asked, and says what to take from the others.
#pragma once

#include <algorithm>

#include "base/record.h"
#include "lab/plan/plan.h"

namespace cnuas::lab {

// Where each blade and switch runs. A rack has its switch's name.
class Owners {
 public:
  struct Place {
    std::size_t host = 0;
    std::size_t order = 0;  // as a lab on one host lists things: the blades, and then the switches
  };

  explicit Owners(const LabPlan& plan);

  std::optional<Place> of_blade(std::string_view name) const;
  std::optional<Place> of_switch(std::string_view name) const;

 private:
  std::map<std::string, Place, std::less<>> blades_;
  std::map<std::string, Place, std::less<>> switches_;
};

struct HostResults {
  // An item of some list, in one host's result.
  struct Candidate {
    std::size_t host = 0;
    std::optional<Owners::Place> place;
    void* item = nullptr;
  };

  // Keeps those from the host that has the real thing or, if that host is lost, from `own`. Sorts them.
  void choose(std::vector<Candidate>& candidates) const;

  const Owners& owners;
  const NamedValues& arguments;
  std::vector<AnyValue> results;  // one for each host, and empty for those that are lost
  std::size_t own = 0;            // whose result becomes the merged one
};

template <typename Result>
class Merge {
 public:
  explicit Merge(HostResults& all) : all_(all) {}

  const Owners& owners() const { return all_.owners; }
  const NamedValues& arguments() const { return all_.arguments; }
  Result& merged() const { return all_.results[all_.own].template as<Result>(); }
  // The results of the other hosts that answered.
  std::vector<const Result*> others() const {
    std::vector<const Result*> others;
    for (std::size_t host = 0; host < all_.results.size(); ++host) {
      if (host != all_.own && all_.results[host]) others.push_back(&all_.results[host].template as<Result>());
    }
    return others;
  }

  // These take each item of a list from the host of the blade or switch that it is about.
  template <typename Item>
  void by_blade(std::vector<Item> Result::*list, std::string Item::*blade) {
    by_place(list, [&](const Item& item) { return owners().of_blade(item.*blade); });
  }
  template <typename Item>
  void by_switch(std::vector<Item> Result::*list, std::string Item::*device) {
    by_place(list, [&](const Item& item) { return owners().of_switch(item.*device); });
  }
  template <typename Item, typename PlaceOf>
  void by_place(std::vector<Item> Result::*list, PlaceOf place_of) {
    std::vector<HostResults::Candidate> candidates;
    for (std::size_t host = 0; host < all_.results.size(); ++host) {
      if (!all_.results[host]) continue;
      for (Item& item : all_.results[host].template as<Result>().*list)
        candidates.push_back({host, place_of(item), &item});
    }
    all_.choose(candidates);
    take(list, candidates);
  }

  // For a list in which each host has only its own items. They go in the order of their `number`.
  template <typename Item, typename Number>
  void join(std::vector<Item> Result::*list, Number number) {
    std::vector<HostResults::Candidate> candidates;
    for (std::size_t host = 0; host < all_.results.size(); ++host) {
      if (!all_.results[host]) continue;
      for (Item& item : all_.results[host].template as<Result>().*list)
        candidates.push_back({host, Owners::Place{host, std::invoke(number, item)}, &item});
    }
    all_.choose(candidates);
    take(list, candidates);
  }
  // The same, host after host.
  template <typename Item>
  void join(std::vector<Item> Result::*list) {
    join(list, [](const Item&) { return std::size_t{0}; });
  }

 private:
  template <typename Item>
  void take(std::vector<Item> Result::*list, const std::vector<HostResults::Candidate>& chosen) {
    std::vector<Item> items;
    items.reserve(chosen.size());
    for (const HostResults::Candidate& each : chosen)
      items.push_back(std::move(*static_cast<Item*>(each.item)));
    merged().*list = std::move(items);
  }

  HostResults& all_;
};

// For Operation::merge.
template <typename Result>
std::function<void(HostResults&)> merged_by(void (*merge)(Merge<Result>)) {
  return [merge](HostResults& all) { merge(Merge<Result>(all)); };
}

}  // namespace cnuas::lab
