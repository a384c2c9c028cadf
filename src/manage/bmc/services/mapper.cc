#include "manage/bmc/services/mapper.h"

#include <algorithm>

namespace cnuas::manage::bmc {
namespace {

using namespace dbus;

template <typename Map>
Strings keys_of(const Map& map) {
  Strings keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace

Mapper::Mapper(Scheduler& scheduler, Bus& bus, Mirror& mirror)
    : bus_(bus),
      mirror_(mirror),
      associating_(scheduler, [this] { associate(); }),
      changes_(mirror.layout_observers().add([this](const std::string&) { associating_.arm_at_once(); })),
      object_(bus, kMapper.path, {}, {}, methods()) {
  bus.own_name(kMapper.service);
}

std::vector<Method> Mapper::methods() {
  using Text = const std::string&;
  using List = const Strings&;
  std::vector<Method> all;
  // Each query comes in a second form, which gives only the paths.
  const auto add = [&]<typename... Arguments>(Text name, Text second_name,
                                              std::function<Tree(Arguments...)> query) {
    all.emplace_back(kMapper.interface, name, query);
    all.emplace_back(kMapper.interface, second_name,
                     std::function([query](Arguments... arguments) { return keys_of(query(arguments...)); }));
  };
  all.emplace_back(kMapper.interface, "GetObject",
                   std::function([this](Text path, List wanted) { return object(path, wanted); }));
  add("GetSubTree", "GetSubTreePaths", std::function([this](Text root, std::int32_t depth, List wanted) {
        return subtree(root, depth, wanted);
      }));
  add("GetAssociatedSubTree", "GetAssociatedSubTreePaths",
      std::function([this](const Path& association, const Path& root, std::int32_t depth, List wanted) {
        return associated(association.text, subtree(root.text, depth, wanted));
      }));
  add("GetAssociatedSubTreeById", "GetAssociatedSubTreePathsById",
      std::function([this](Text id, Text root, List parents, Text association, List wanted) {
        return associated_by_id(id, root, parents, association, wanted);
      }));
  return all;
}

Mapper::Services Mapper::services_of(const Mirror::Publishers& publishers, const Strings& wanted) const {
  Services services;
  for (const auto& [publisher, interfaces] : publishers) {
    const Interfaces& offered = interfaces;
    const bool matches = wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& name) {
                           return offered.contains(name);
                         });
    const std::string name = mirror_.well_known_name(publisher);
    if (matches && !name.empty()) services[name] = keys_of(interfaces);
  }
  return services;
}

Mapper::Services Mapper::object(const std::string& path, const Strings& wanted) const {
  const auto found = mirror_.objects().find(path);
  Services services = found == mirror_.objects().end() ? Services() : services_of(found->second, wanted);
  if (services.empty()) throw Error(kNotFound, "there is no such object");
  return services;
}

Mapper::Tree Mapper::subtree(std::string root, std::int32_t depth, const Strings& wanted) const {
  if (root.ends_with('/')) root.pop_back();
  bool exists = root.empty() || mirror_.objects().contains(root);
  Tree tree;
  for (auto at = mirror_.objects().lower_bound(root + "/");
       at != mirror_.objects().end() && at->first.starts_with(root + "/"); ++at) {
    exists = true;
    if (depth > 0 && std::ranges::count(at->first.substr(root.size()), '/') > depth) continue;
    if (Services services = services_of(at->second, wanted); !services.empty())
      tree[at->first] = std::move(services);
  }
  if (!exists) throw Error(kNotFound, "there is no such object");
  return tree;
}

Mapper::Tree Mapper::associated(const std::string& association, Tree tree) const {
  const auto found = associations_.find(association);
  if (found == associations_.end()) return {};
  const auto& endpoints = found->second.get<Strings>(kAssociation, "endpoints");
  std::erase_if(tree, [&](const auto& entry) { return !std::ranges::binary_search(endpoints, entry.first); });
  return tree;
}

Mapper::Tree Mapper::associated_by_id(const std::string& id, const std::string& root, const Strings& parents,
                                      const std::string& association, const Strings& wanted) const {
  for (const auto& [parent, services] : subtree(root, 0, parents)) {
    if (last_part(parent) == id)
      return associated((parent + "/").append(association), subtree(root, 0, wanted));
  }
  throw Error(kNotFound, "there is no object with that id");
}

void Mapper::associate() {
  std::map<std::string, Strings> ends;
  for (const auto& [path, publishers] : mirror_.objects()) {
    for (const auto& [publisher, interfaces] : publishers) {
      const auto definitions = interfaces.find(kAssociationDefinitions);
      if (definitions == interfaces.end()) continue;
      for (const auto& [forward, reverse, other] :
           value_or(definitions->second, "Associations", Associations())) {
        if (!mirror_.objects().contains(other)) continue;
        if (!forward.empty()) ends[(path + "/").append(forward)].push_back(other);
        if (!reverse.empty()) ends[(other + "/").append(reverse)].push_back(path);
      }
    }
  }
  std::erase_if(associations_, [&](const auto& association) { return !ends.contains(association.first); });
  for (auto& [path, endpoints] : ends) {
    std::ranges::sort(endpoints);
    try {
      associations_.try_emplace(path, bus_, path, Interfaces{{kAssociation, {{"endpoints", endpoints}}}})
          .first->second.set(kAssociation, "endpoints", endpoints);
    } catch (const Error&) {
      continue;  // a publisher's name for the association is no part of a valid path
    }
  }
}

}  // namespace cnuas::manage::bmc
