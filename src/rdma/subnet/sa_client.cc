#include "rdma/subnet/sa_client.h"

#include <cerrno>

namespace cnuas::rdma::subnet {
namespace {

// MadPort numbers its agents from 1, so answers to us are never taken for theirs.
constexpr std::uint64_t kTransactionPrefix = std::uint64_t{0xFFFF'FFFF} << 32;
constexpr int kAttempts = 4;
constexpr Duration kJoinTimeout = std::chrono::seconds(4);

using Done = std::function<void(int error, Bytes record)>;

template <typename Record>
Mad request_for(Method method, std::uint64_t components, const Record& record) {
  SaHeader prefix{.components = components};
  prefix.header.method = method;
  prefix.header.attribute = Record::kId;
  Mad mad{};
  write_over(mad, prefix);
  write_over(MutableBytes(mad).subspan(sizeof prefix), record);
  return mad;
}

struct OnRelease {
  explicit OnRelease(std::function<void()> what) : action(std::move(what)) {}
  OnRelease(const OnRelease&) = delete;
  ~OnRelease() { action(); }
  std::function<void()> action;
};

}  // namespace

class SaClient::State {
 public:
  State(Scheduler& scheduler, NicPort& port)
      : scheduler_(scheduler),
        port_(port),
        answers_(
            port.management_observers().add([this](const ManagementPacket& packet) { receive(packet); })),
        events_(port.event_observers().add([this](ibv_event_type event) { follow(event); })) {}

  const Gid& own_gid() const { return port_.gids().front(); }

  std::uint32_t ask(Mad mad, Duration timeout, Done done) {
    const std::uint32_t number = ++last_number_;
    auto header = read_as<MadHeader>(mad);
    header.transaction = kTransactionPrefix | number;
    write_over(mad, header);
    Query& query =
        queries_.try_emplace(number, scheduler_, [this, number] { attempt(number); }).first->second;
    query.mad = mad;
    query.interval = timeout / kAttempts;
    query.done = std::move(done);
    query.timer.arm_at_once();
    return number;
  }

  void cancel(std::uint32_t number) { queries_.erase(number); }

  std::uint32_t join(const Gid& group, std::uint32_t qkey, std::uint8_t join_state, Done done) {
    Membership& membership = memberships_[{group, join_state}];
    // A leave that is still being repeated must not undo this join.
    cancel(std::exchange(membership.leaving, 0));
    membership.qkey = qkey;
    ++membership.holders;
    return ask(membership_request(Method::kSet, {group, join_state}, qkey), kJoinTimeout, std::move(done));
  }

  void leave(const Gid& group, std::uint8_t join_state) {
    const Key key{group, join_state};
    Membership& membership = memberships_.at(key);
    if (--membership.holders > 0) return;
    membership.leaving = ask(membership_request(Method::kDelete, key, membership.qkey), kJoinTimeout,
                             [this, key](int, Bytes) { memberships_.erase(key); });
  }

 private:
  using Key = std::pair<Gid, std::uint8_t>;  // the group and the join state

  struct Membership {
    std::uint32_t qkey = 0;
    std::size_t holders = 0;
    std::uint32_t leaving = 0;  // the query's number
  };

  struct Query {
    Query(Scheduler& scheduler, std::function<void()> on_due) : timer(scheduler, std::move(on_due)) {}
    Timer timer;
    Mad mad{};
    Duration interval{};
    int attempts = 0;
    Done done;
  };

  Mad membership_request(Method method, const Key& key, std::uint32_t qkey) const {
    const std::uint64_t components = MemberRecord::kGroup | MemberRecord::kPort | MemberRecord::kJoinState;
    return request_for(method,
                       components | (method == Method::kSet ? std::uint64_t{MemberRecord::kToCreate} : 0),
                       MemberRecord{.group = key.first,
                                    .port = own_gid(),
                                    .qkey = qkey,
                                    .pkey = kDefaultPKey,
                                    .scope_and_join_state = {0, key.second}});
  }

  void attempt(std::uint32_t number) {
    Query& query = queries_.at(number);
    const PortSettings& settings = port_.settings();
    if (settings.state != IBV_PORT_ACTIVE) return finish(number, EAGAIN, {});
    if (query.attempts++ == kAttempts) return finish(number, ETIMEDOUT, {});
    query.timer.arm_after(query.interval);
    const ibv_ah_attr address{.dlid = raw(settings.sm_lid), .sl = settings.sm_sl, .port_num = 1};
    port_.send_management({.route = port_.route_to(address, {}), .mad = query.mad});
  }

  void receive(const ManagementPacket& packet) {
    const auto header = read_as<MadHeader>(packet.mad);
    const auto number = static_cast<std::uint32_t>(header.transaction);
    if (header.management_class != MadClass::kAdministration || !is_response(header.method) ||
        header.transaction != (kTransactionPrefix | number) || !queries_.contains(number)) {
      return;
    }
    finish(number, header.status == 0 ? 0 : EINVAL, Bytes(packet.mad).subspan(sizeof(SaHeader)));
  }

  void finish(std::uint32_t number, int error, Bytes record) {
    const Done done = std::move(queries_.at(number).done);
    queries_.erase(number);
    done(error, record);
  }

  // The administrator forgets a port that goes down, and a new one has never heard of it.
  void follow(ibv_event_type event) {
    if (event != IBV_EVENT_CLIENT_REREGISTER && event != IBV_EVENT_PORT_ACTIVE) return;
    for (const auto& [key, membership] : memberships_) {
      if (membership.holders == 0) continue;
      ask(membership_request(Method::kSet, key, membership.qkey), kJoinTimeout, [](int, Bytes) {});
    }
  }

  Scheduler& scheduler_;
  NicPort& port_;
  std::uint32_t last_number_ = 0;
  std::map<std::uint32_t, Query> queries_;
  std::map<Key, Membership> memberships_;
  Subscription answers_;
  Subscription events_;
};

SaClient::SaClient(Scheduler& scheduler, NicPort& port) : state_(std::make_shared<State>(scheduler, port)) {}

SaClient::~SaClient() = default;

Subscription SaClient::find_path(const Gid& destination, std::uint64_t service_id, Duration timeout,
                                 std::function<void(int, const PathRecord&)> done) {
  const PathRecord wanted{.service_id = service_id,
                          .destination_gid = destination,
                          .source_gid = state_->own_gid(),
                          .reversible_and_count = PathRecord::kIsReversible | 1,
                          .pkey = kDefaultPKey};
  constexpr std::uint64_t kComponents = PathRecord::kServiceId | PathRecord::kDestinationGid |
                                        PathRecord::kSourceGid | PathRecord::kReversible |
                                        PathRecord::kPathCount | PathRecord::kPKey;
  const std::uint32_t number = state_->ask(
      request_for(Method::kGet, kComponents, wanted), timeout,
      [done = std::move(done)](int error, Bytes record) { done(error, read_as<PathRecord>(record)); });
  return std::make_shared<OnRelease>([weak = std::weak_ptr(state_), number] {
    if (const auto state = weak.lock()) state->cancel(number);
  });
}

Subscription SaClient::join(const Gid& group, std::uint32_t qkey, std::uint8_t join_state,
                            std::function<void(int, const MemberRecord&)> done) {
  const std::uint32_t number = state_->join(
      group, qkey, join_state,
      [done = std::move(done)](int error, Bytes record) { done(error, read_as<MemberRecord>(record)); });
  return std::make_shared<OnRelease>([weak = std::weak_ptr(state_), number, group, join_state] {
    if (const auto state = weak.lock()) {
      state->cancel(number);
      state->leave(group, join_state);
    }
  });
}

}  // namespace cnuas::rdma::subnet
