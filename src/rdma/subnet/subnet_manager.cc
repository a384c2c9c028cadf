#include "rdma/subnet/subnet_manager.h"

#include "rdma/nic/verb_error.h"
#include "rdma/subnet/sa_queries.h"

namespace cnuas::rdma::subnet {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 10s;
constexpr Duration kFirstRetryDelay = 10ms;
// Of questions, and of responses, that wait for the manager to catch up.
constexpr std::size_t kMaxHeld = 65536;
// OpenSM takes no notice of a manager whose key differs from its own.
constexpr std::uint64_t kOpenSmDefaultKey = 1;

AgentSpec serving(MadClass management_class, std::function<void(MadMessage)> serve) {
  const bool administration = management_class == MadClass::kAdministration;
  return {.management_class = management_class,
          .class_version = administration ? kSaClassVersion : std::uint8_t{1},
          .methods = std::bitset<128>().set(),
          .rmpp = administration ? AgentSpec::Rmpp::kByPort : AgentSpec::Rmpp::kNone,
          .on_message = std::move(serve)};
}

// The requester repeats a request whose response cannot be sent, or is being sent already.
void try_to_send(MadAgent& agent, MadMessage response) {
  try {
    agent.send(std::move(response));
  } catch (const VerbError&) {
    return;
  }
}

MadMessage response_with(const MadAddress& peer, SaHeader prefix, RecordList records) {
  const bool table = prefix.header.method == Method::kGetTable;
  // IBA C15-0.1.30: a Get that matches several records is an error.
  if (!table && records.status == MadStatus::kOk && records.count != 1) {
    records = {records.count == 0 ? MadStatus::kNoRecords : MadStatus::kTooManyRecords};
  }
  prefix.header.turn_into_response(records.status);
  prefix.rmpp = {.flags = table && records.status == MadStatus::kOk ? RmppHeader::kActive : std::uint8_t{0}};
  prefix.sm_key = 0;  // IBA C15-0.1.5
  prefix.record_stride = static_cast<std::uint16_t>(records.stride / 8);
  records.bytes.insert(records.bytes.begin(), bytes_of(prefix).begin(), bytes_of(prefix).end());
  return {peer, std::move(records.bytes)};
}

}  // namespace

SubnetManager::SubnetManager(Scheduler& scheduler, ManagedNode& home)
    : scheduler_(scheduler),
      home_(home),
      queue_(scheduler, home.mads(),
             [this](const SmpQueue::Path& path, const std::string& problem) { fail(path, problem); }),
      by_lid_(home.mads(), serving(MadClass::kSubnetByLid,
                                   [this](MadMessage smp) { serve_smp(by_lid_, std::move(smp)); })),
      directed_(home.mads(), serving(MadClass::kSubnetDirected,
                                     [this](MadMessage smp) { serve_smp(directed_, std::move(smp)); })),
      administrator_(home.mads(), serving(MadClass::kAdministration,
                                          [this](const MadMessage& query) { serve_query(query); })),
      work_(scheduler, [this] { work(); }),
      regular_look_(scheduler, [this] { look_for_changes(); }) {
  home.agent().set_manager_present(true);
  work_.arm_at_once();
}

SubnetManager::~SubnetManager() { home_.agent().set_manager_present(false); }

void SubnetManager::request_sweep() {
  sweep_wanted_ = true;
  work_.arm_at_once();
}

// One job at a time, and a sweep before anything else.
void SubnetManager::work() {
  if (busy_ || (!sweep_wanted_ && held_responses_.empty())) return;
  busy_ = true;
  if (!std::exchange(sweep_wanted_, false)) return write_groups([] {});
  sweep_start_ = scheduler_.now();
  sweeping_ = true;
  sweep_ = std::make_unique<Sweep>(queue_, lids_, last_failure_.empty() ? map_ : unknown_, shunned_,
                                   [this](SubnetMap map) { finish_sweep(std::move(map)); });
}

void SubnetManager::finish_sweep(SubnetMap map) {
  for (MappedNode& node : map.nodes) {
    if (!node.is_switch()) continue;
    if (const MappedNode* known = last_failure_.empty() ? map_.find(node.info.port_guid) : nullptr) {
      node.multicast = known->multicast;
      continue;
    }
    // It may hold anything, so it is entered as holding what no group looks like.
    MulticastBlock unknown;
    unknown.port_masks.fill(0xFFFF);
    for (std::uint32_t position = 0; position <= node.info.port_count / MulticastBlock::kPorts; ++position) {
      for (std::uint32_t block = 0; block < multicast_blocks_used_; ++block) {
        node.multicast[position << MulticastBlock::kPositionShift | block] = unknown;
      }
    }
  }
  map_ = std::move(map);
  groups_.keep_only(map_);
  serve_held_queries();
  write_groups([this] {
    ++sweeps_;
    last_sweep_time_ = scheduler_.now() - sweep_start_;
    last_failure_.clear();
    failed_once_.clear();
    shunned_.clear();
    retry_delay_ = {};
    regular_look_.arm_after(kLookInterval);
    sweep_observers_.notify();
  });
}

// Ends the job in hand.
void SubnetManager::write_groups(const std::function<void()>& then) {
  std::vector<MulticastBlocks> tables(map_.nodes.size());
  for (const auto& [gid, group] : groups_.all()) {
    std::vector<GroupMember> members;
    for (const auto& [port, join_state] : group.members) {
      members.push_back({map_.by_port_guid.at(map_.find(port)->info.port_guid),
                         (join_state & (MemberRecord::kFullMember | MemberRecord::kNonMember)) != 0});
    }
    route_group(map_, group.record.lid, members, tables);
    const std::size_t number = raw(group.record.lid) - raw(Lid::kFirstMulticast);
    multicast_blocks_used_ = std::max(multicast_blocks_used_, number / MulticastBlock::kGroups + 1);
  }
  for (std::size_t index = 0; index < map_.nodes.size(); ++index) {
    MappedNode& node = map_.nodes[index];
    for (const auto& [modifier, block] : node.multicast) {
      if (!tables[index].contains(modifier)) queue_.set(node.path, modifier, MulticastBlock{});
    }
    for (const auto& [modifier, block] : tables[index]) {
      const auto old = node.multicast.find(modifier);
      if (old == node.multicast.end() || !std::ranges::equal(bytes_of(old->second), bytes_of(block))) {
        queue_.set(node.path, modifier, block);
      }
    }
    node.multicast = std::move(tables[index]);
  }
  queue_.then([this, then, responses = std::exchange(held_responses_, {})] {
    for (const MadMessage& response : responses) try_to_send(administrator_, response);
    busy_ = false;
    work_.arm_at_once();
    then();
  });
}

// Traps can be lost, so every switch is asked now and then whether a link has changed.
void SubnetManager::look_for_changes() {
  regular_look_.arm_after(kLookInterval);
  if (!settled()) return;
  for (const MappedNode& node : map_.nodes) {
    if (!node.is_switch()) continue;
    queue_.get<SwitchInfo>(node.path, 0, [this](const SwitchInfo& info) {
      if ((info.lifetime_and_change & SwitchInfo::kPortStateChange) != 0) request_sweep();
    });
  }
}

// Most often a link has fallen under the sweep, and the next one finds its way round.
void SubnetManager::fail(const SmpQueue::Path& path, const std::string& problem) {
  if (!failed_once_.insert(path).second) shunned_.insert(path);
  last_failure_ = problem;
  busy_ = false;
  sweep_wanted_ = true;
  retry_delay_ = std::clamp(2 * retry_delay_, kFirstRetryDelay, kLookInterval);
  work_.arm_after(retry_delay_);
  serve_held_queries();
  sweep_observers_.notify();
}

// SMInfo is IBA 14.2.5.13. Departs from 14.4.1.2 and C14-60.2.1: this manager is always the master, and
// neither compares itself with another nor waits for one to hand over.
SmInfo SubnetManager::own_info() const {
  // A manager that stands by takes over when the activity count stops.
  const auto seconds = scheduler_.now().time_since_epoch() / 1s;
  return {.guid = home_.info().port_guid,
          .sm_key = kOpenSmDefaultKey,
          .activity = static_cast<std::uint32_t>(queue_.sent() + seconds),
          .priority_and_state = {kPriority, SmInfo::kMaster}};
}

void SubnetManager::serve_smp(MadAgent& agent, MadMessage message) {
  auto smp = read_as<Smp>(message.bytes);
  if (smp.header.method == Method::kTrap) {
    request_sweep();
    smp.header.method = Method::kTrapRepress;
  } else {
    // Only SMInfo gets past the node's own agent. A Set is another master handing over to us, which is moot.
    write_over(smp.data, own_info());
    const bool known = smp.header.method == Method::kGet || smp.header.method == Method::kSet;
    smp.header.turn_into_response(known ? MadStatus::kOk : MadStatus::kUnsupportedMethod);
  }
  write_over(message.bytes, smp);
  try_to_send(agent, std::move(message));
}

void SubnetManager::serve_query(const MadMessage& request) {
  if (sweeping_ || map_.nodes.empty()) {
    if (held_queries_.size() < kMaxHeld)
      held_queries_.push_back(
          {request.peer,
           {request.bytes.begin(), request.bytes.begin() + std::min(request.bytes.size(), kMadSize)}});
    return;
  }
  const auto mad = read_as<Mad>(request.bytes);
  const auto prefix = read_as<SaHeader>(mad);
  const Bytes wanted = Bytes(mad).subspan(sizeof prefix);
  const Method method = prefix.header.method;

  RecordList records{MadStatus::kUnsupportedMethod};
  if (prefix.header.base_version != 1) {
    records.status = MadStatus::kBadVersion;
  } else if (method == Method::kGet || method == Method::kGetTable) {
    records = find_records({map_, groups_, own_info()}, prefix, wanted);
  } else if (method == Method::kSet || method == Method::kDelete) {
    auto record = read_as<MemberRecord>(wanted);
    records = {change_membership(prefix, request.peer.lid, record),
               (sizeof record + 7) / 8 * 8,
               1,
               {bytes_of(record).begin(), bytes_of(record).end()}};
    if (records.status == MadStatus::kOk) {
      held_responses_.push_back(response_with(request.peer, prefix, std::move(records)));
      if (!work_.armed()) work_.arm_at_once();
      return;
    }
  }
  try_to_send(administrator_, response_with(request.peer, prefix, std::move(records)));
}

void SubnetManager::serve_held_queries() {
  sweeping_ = false;
  for (const MadMessage& query : std::exchange(held_queries_, {})) serve_query(query);
}

// Departs from IBA o15-0.2.1 and o15-0.1.14: ProxyJoin is not recorded. Any port may join on behalf of
// another or add to its JoinState, and only the member itself may leave.
MadStatus SubnetManager::change_membership(const SaHeader& request, Lid sender, MemberRecord& record) {
  constexpr std::uint64_t kNeeded = MemberRecord::kPort | MemberRecord::kJoinState;
  if (request.header.attribute != MemberRecord::kId) return MadStatus::kUnsupportedAttribute;
  if ((request.components & kNeeded) != kNeeded) return MadStatus::kInsufficientComponents;
  if (held_responses_.size() >= kMaxHeld) return MadStatus::kNoResources;
  const MappedNode* port = map_.find(record.port);
  if (port == nullptr) return MadStatus::kInvalidGid;
  if (request.header.method == Method::kSet) return groups_.join(record, request.components, *port);
  return port->lid == sender ? groups_.leave(record) : MadStatus::kInvalidRequest;
}

}  // namespace cnuas::rdma::subnet
