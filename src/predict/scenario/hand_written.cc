// A hand-written scenario's [[compute]], [[collective]] and [[flow]] tables.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/spelling.h"
#include "predict/scenario/draft.h"

namespace cnuas::predict {
namespace {

constexpr std::int64_t kMaxStream = 63;
constexpr std::size_t kMaxDependencies = 20'000'000;

// One table, and its step on each host that takes part.
struct Item {
  const TomlValue* table = nullptr;
  std::map<NodeId, std::pair<std::uint32_t, std::uint32_t>> first_and_last_step;
  std::vector<std::size_t> followers;
  std::size_t waits_for = 0;
};

class WorkloadReader {
 public:
  explicit WorkloadReader(Scenario& scenario) : scenario_(scenario), plan_(scenario.experiment.plan) {
    plan_.programs.resize(scenario.experiment.topology.gpus);
    plan_.program_of_rank.resize(plan_.programs.size());
    std::iota(plan_.program_of_rank.begin(), plan_.program_of_rank.end(), 0);
  }

  void read(const TomlValue& root) {
    for (const std::string_view key : {"flow_set", "collective_set"}) {
      if (const TomlValue* set = root.find(key))
        set->refuse("sets with random hosts are not supported; write each [[flow]] or [[collective]] out");
    }
    // In the order of the file, which is the order in which steps that are ready together take a stream.
    std::vector<const TomlValue*> tables;
    for (const std::string_view key : {"compute", "collective", "flow"}) {
      for (const TomlValue& table : root.list_or_empty(key)) tables.push_back(&table);
    }
    if (tables.empty())
      root.refuse(
          "there is nothing to run; add [workload.aicb], or [[compute]], [[collective]] or [[flow]] tables");
    std::stable_sort(tables.begin(), tables.end(),
                     [](const TomlValue* a, const TomlValue* b) { return a->line() < b->line(); });
    for (const TomlValue* table : tables) add_item(*table);
    for (std::size_t item = 0; item < items_.size(); ++item) add_dependencies(item);
    refuse_cycles();
  }

 private:
  void add_item(const TomlValue& table) {
    const std::string name = table.text_or("name", table.path());
    if (!item_by_name_.emplace(name, items_.size()).second)
      table.refuse(fmt::format("the name {} is also used at {}; change one", quote_word(name),
                               items_[item_by_name_[name]].table->place()));
    items_.push_back({&table});
    plan_.labels.push_back(name);
    if (table.path().starts_with("compute")) {
      table.allow_keys({"name", "hosts", "duration_ns", "after", "stream"});
      const Step step{.activity = Activity::kCompute,
                      .stream = stream_of(table),
                      .duration = kTimer.read(table.at("duration_ns")).count()};
      for (const NodeId host : read_hosts(table.at("hosts"))) add_step(host, step, 0);
    } else if (table.path().starts_with("collective")) {
      add_collective(table);
    } else {
      table.allow_keys(
          {"name", "flow_type", "source", "sink", "after", "priority", "issue_ordinal", "traffic"});
      const Group pair{.ranks = {read_host(table.at("source")), read_host(table.at("sink"))}};
      if (pair.ranks[0] == pair.ranks[1])
        table.at("sink").refuse("is the flow's own source; choose another host");
      add_operation(table, {.pattern = Pattern::kSendRecv, .bytes = size_of(table, 1)}, {pair}, Step::kNone);
    }
  }

  static std::uint32_t stream_of(const TomlValue& table) {
    return static_cast<std::uint32_t>(table.integer_or("stream", 0, 0, kMaxStream));
  }
  static std::int64_t size_of(const TomlValue& table, std::int64_t min) {
    return bytes_within(min, kMaxCollectiveBytes).read(table.at("traffic").at("size")).in_bytes();
  }

  NodeId read_host(const TomlValue& value) const {
    return static_cast<NodeId>(value.integer(0, std::ssize(plan_.programs) - 1));
  }

  std::vector<NodeId> read_hosts(const TomlValue& list) const {
    std::vector<NodeId> hosts;
    for (const TomlValue& host : list.list()) hosts.push_back(read_host(host));
    if (hosts.empty()) list.refuse("names no host; add one");
    refuse_repeats(list, hosts);
    return hosts;
  }

  static void refuse_repeats(const TomlValue& place, std::vector<NodeId> hosts) {
    std::sort(hosts.begin(), hosts.end());
    if (const auto twice = std::adjacent_find(hosts.begin(), hosts.end()); twice != hosts.end())
      place.refuse(fmt::format("host {} takes part twice; remove one, or write a second table", *twice));
  }

  void add_step(NodeId host, Step step, Nanos delay) {
    Program& program = plan_.programs[host];
    step.label = static_cast<std::uint32_t>(items_.size() - 1);
    const std::uint32_t wait = delay > 0 ? program.add({.duration = delay}) : Step::kNone;
    const std::uint32_t last = program.add(std::move(step), wait);
    items_.back().first_and_last_step[host] = {std::min(wait, last), last};
  }

  void add_operation(const TomlValue& table, Operation operation, const std::vector<Group>& groups,
                     std::uint32_t stream) {
    operation.as_written = true;
    operation.name = plan_.labels.back();
    operation.place = table.place();
    operation.grouping = static_cast<std::uint32_t>(plan_.groupings.size());
    operation.transport = read_transport(table, scenario_.experiment.network, scenario_.notes);
    const Nanos delay = kStartDelay.read_or(table.table_or_empty("traffic"), "initial_delay", 0s).count();
    const Step step{.activity = Activity::kCommunication,
                    .in_background = stream != 0,
                    .operation = static_cast<std::uint32_t>(plan_.operations.size()),
                    .stream = stream};
    for (const Group& group : groups) {
      for (const NodeId host : group.ranks) add_step(host, step, delay);
    }
    plan_.groupings.emplace_back(groups);
    plan_.operations.push_back(std::move(operation));
  }

  void add_collective(const TomlValue& table) {
    table.allow_keys({"name", "collective_type", "flow_type", "flow_count", "sources", "sinks", "channels",
                      "chunk", "after", "stream", "priority", "issue_ordinal", "traffic", "alltoall"});
    Operation operation{.pattern =
                            static_cast<Pattern>(table.at("collective_type")
                                                     .choice({"RingAllReduce", "AllGather", "ReduceScatter",
                                                              "AllToAll", "Broadcast", "SendRecv"}))};
    const bool all_to_all = operation.pattern == Pattern::kAllToAll;
    operation.keeps_remainders =
        table.choice_or("chunk", all_to_all ? 1 : 0, {"EqualRemainderLast", "UniformFloor"}) == 0;
    Group group{.ranks = read_hosts(table.at("sources"))};
    if (table.integer_or("flow_count", group.size(), 0, INT64_MAX) != group.size())
      table.at("flow_count").refuse(fmt::format("must be the count of sources, which is {}", group.size()));
    const TomlValue* routing = table.find("alltoall");
    if (routing != nullptr && !all_to_all) routing->refuse("needs collective_type = \"AllToAll\"");
    const TomlValue* channels = table.find("channels");
    if (channels != nullptr && (all_to_all || operation.pattern == Pattern::kSendRecv))
      channels->refuse("only rings have channels; remove it");

    if (operation.pattern == Pattern::kSendRecv) {
      operation.bytes = size_of(table, 1);
      return add_operation(table, operation, read_pairs(table, group), stream_of(table));
    }
    if (group.size() < 2) table.at("sources").refuse("a collective needs at least two hosts");
    group.rings = read_rings(table, group);
    if (routing != nullptr) {
      operation.routing = read_routing(*routing, group.size());
      operation.bytes =
          operation.routing->tokens * operation.routing->topk * operation.routing->bytes_per_copy;
    } else {
      operation.bytes = size_of(
          table, operation.pattern == Pattern::kBroadcast ? 1 : std::ssize(group.rings) * group.size());
    }
    add_operation(table, operation, {group}, stream_of(table));
  }

  std::vector<Group> read_pairs(const TomlValue& table, const Group& sources) const {
    if (table.find("sinks") == nullptr && sources.size() == 2) return {sources};
    std::vector<NodeId> hosts = read_sinks(table, sources);
    std::vector<Group> pairs;
    for (std::size_t pair = 0; pair < sources.size(); ++pair)
      pairs.push_back({.ranks = {sources.ranks[pair], hosts[pair]}});
    hosts.insert(hosts.end(), sources.ranks.begin(), sources.ranks.end());
    refuse_repeats(table.at("sinks"), hosts);
    return pairs;
  }

  std::vector<NodeId> read_sinks(const TomlValue& table, const Group& sources) const {
    std::vector<NodeId> sinks = read_hosts(table.at("sinks"));
    if (sinks.size() != sources.size())
      table.at("sinks").refuse(fmt::format("must have one host for each of the {} sources", sources.size()));
    return sinks;
  }

  std::vector<std::vector<std::uint32_t>> read_rings(const TomlValue& table, const Group& group) const {
    std::map<NodeId, std::uint32_t> member_of;
    for (const NodeId host : group.ranks) member_of.emplace(host, member_of.size());
    const auto as_members = [&](const TomlValue& place, std::vector<NodeId> hosts) {
      const auto is_source = [&](NodeId host) { return member_of.contains(host); };
      if (hosts.size() != group.size() || !std::all_of(hosts.begin(), hosts.end(), is_source))
        place.refuse("must hold each of the sources once");
      for (NodeId& host : hosts) host = member_of[host];
      return hosts;
    };

    const TomlValue* sinks = table.find("sinks");
    if (const TomlValue* channels = table.find("channels")) {
      if (sinks != nullptr) sinks->refuse("give sinks or channels, not both");
      if (channels->list().empty()) channels->refuse("needs at least one ring order");
      std::vector<std::vector<std::uint32_t>> rings;
      for (const TomlValue& ring : channels->list()) rings.push_back(as_members(ring, read_hosts(ring)));
      return rings;
    }
    if (sinks == nullptr) return {as_members(table, group.ranks)};
    const std::vector<std::uint32_t> successors = as_members(*sinks, read_sinks(table, group));
    std::vector<std::uint32_t> ring{0};
    while (successors[ring.back()] != 0) ring.push_back(successors[ring.back()]);
    if (ring.size() != group.size() && table.at("collective_type").text() != "AllToAll")
      sinks->refuse("these successors make several rings; make them one ring through all the sources");
    return {ring};
  }

  static ExpertRouting read_routing(const TomlValue& table, std::uint32_t members) {
    table.allow_keys(
        {"seed", "experts", "topk", "tokens", "bytes_per_copy", "matrix", "group", "transpose", "skew"});
    ExpertRouting routing = read_routing_sizes(table, "tokens");
    if (routing.experts % members != 0)
      table.at("experts").refuse(fmt::format("must be a multiple of the {} sources", members));
    routing.bytes_per_copy = bytes_within(1, kMaxCollectiveBytes / (routing.tokens * routing.topk))
                                 .read(table.at("bytes_per_copy"))
                                 .in_bytes();
    routing.matrix = table.integer_or("matrix", 0, 0, INT64_MAX);
    routing.first_group = table.integer_or("group", 0, 0, INT64_MAX);
    routing.transpose = table.boolean_or("transpose", false);
    routing.zipf = table.choice_or("skew", 0, {"Zipf1", "Uniform"}) == 0;
    return routing;
  }

  void add_dependencies(std::size_t item) {
    const TomlValue* after = items_[item].table->find("after");
    if (after == nullptr) return;
    if (after->kind() != TomlValue::Kind::kList) return add_dependency(item, *after);
    for (const TomlValue& name : after->list()) add_dependency(item, name);
  }

  void add_dependency(std::size_t item, const TomlValue& name) {
    const auto named = item_by_name_.find(name.text());
    if (named == item_by_name_.end()) {
      const std::vector<std::string_view> names(
          plan_.labels.begin(),
          plan_.labels.begin() + std::min<std::ptrdiff_t>(100, std::ssize(plan_.labels)));
      name.refuse(fmt::format("nothing is named {}; {}", quote_word(name.text()),
                              suggest_spelling(name.text(), names)));
    }
    Item& earlier = items_[named->second];
    bool shares_a_host = false;
    for (const auto& [host, steps] : items_[item].first_and_last_step) {
      if (++dependencies_ > kMaxDependencies)
        name.refuse(fmt::format("is past the limit of {} dependencies over all hosts", kMaxDependencies));
      const auto there = earlier.first_and_last_step.find(host);
      if (there == earlier.first_and_last_step.end()) continue;
      plan_.programs[host].order(there->second.second, steps.first);
      shares_a_host = true;
    }
    if (!shares_a_host)
      name.refuse(
          fmt::format("a host waits only for its own part of {}, and none of these hosts has one; add a "
                      "SendRecv between them",
                      quote_word(name.text())));
    earlier.followers.push_back(item);
    ++items_[item].waits_for;
  }

  void refuse_cycles() {
    std::vector<std::size_t> free;
    for (std::size_t item = 0; item < items_.size(); ++item) {
      if (items_[item].waits_for == 0) free.push_back(item);
    }
    for (std::size_t next = 0; next < free.size(); ++next) {
      for (const std::size_t follower : items_[free[next]].followers) {
        if (--items_[follower].waits_for == 0) free.push_back(follower);
      }
    }
    for (const Item& item : items_) {
      if (item.waits_for != 0)
        item.table->at("after").refuse(
            "following 'after' from here goes round in a circle, so this could never start; remove one link");
    }
  }

  Scenario& scenario_;
  Plan& plan_;
  std::vector<Item> items_;
  std::map<std::string, std::size_t> item_by_name_;
  std::size_t dependencies_ = 0;
};

}  // namespace

void read_hand_written(const TomlValue& root, Scenario& scenario) { WorkloadReader(scenario).read(root); }

}  // namespace cnuas::predict
