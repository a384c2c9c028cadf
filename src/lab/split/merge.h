// Which host an operation is for, and how several hosts' results make one.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "lab/plan/plan.h"

namespace cnuas::lab::split {

// Operations and their results name things alike, so no operation need know that the lab is split.
class Owners {
 public:
  explicit Owners(const LabPlan& plan);

  // The host of the blade, switch or rack that some arguments or an item of a result name, if they do.
  std::optional<std::size_t> host_of(const nlohmann::json& object) const;

  // `results` has one for each host, and null for those that are lost. Each lists its shadows too, so every
  // list takes each item from the host that has the real thing, or if that is lost, from `own`. The rest is
  // `own`'s.
  nlohmann::json merge(std::vector<nlohmann::json> results, std::size_t own) const;

 private:
  struct Place {
    std::size_t host = 0;
    std::size_t order = 0;  // as a lab on one host lists things
  };

  std::optional<Place> place_of(const nlohmann::json& object) const;
  nlohmann::json merge_list(const std::string& member, std::vector<nlohmann::json>& results,
                            std::size_t own) const;

  std::map<std::string, Place> blades_;
  std::map<std::string, Place> switches_;
};

// Finishes the merge of `why`, whose list is cut to a length and whose numbers cover all the hosts.
nlohmann::json merge_why(const Owners& owners, std::vector<nlohmann::json> results, std::size_t own,
                         std::size_t most_entries);

}  // namespace cnuas::lab::split
