// In this folder and in rdma/subnet, "IBA" is volume 1 of the InfiniBand Architecture Specification.
// 9.7.6.1.3 is a section, C9-105 a mandatory compliance statement and o10-2.2.3 an optional one. The numbers
// are those that Linux's RDMA core and drivers, OpenSM and adapters' own sources cite for the same rule; the
// specification itself was not at hand, so a rule with no citation may still be in it. "Departs from" marks a
// known difference.
#include "rdma/nic/nic.h"

#include <algorithm>

#include "rdma/nic/adapter.h"

namespace cnuas::rdma {
namespace {

void check_unused(std::uint32_t users, std::string_view what) {
  if (users != 0) throw VerbError(EBUSY, "the {} is still used by {} other objects", what, users);
}

// Makes something in a protection domain, which counts it only if that succeeds.
template <typename Make>
std::uint32_t make_in(ProtectionDomain& pd, Make make) {
  const std::uint32_t number = make();
  ++pd.users;
  return number;
}

void count_uses(Adapter& adapter, const QpSpec& qp, int change) {
  adapter.cqs.at(qp.send_cq).users += change;
  adapter.cqs.at(qp.receive_cq).users += change;
  if (qp.receive_queue == nullptr) adapter.srqs.at(qp.srq).users += change;
}

Cause cause_of(const VerbError& refusal) {
  if (refusal.cause() != Cause::kOther) return refusal.cause();
  switch (refusal.code()) {
    case EINVAL:
    case ENODATA: return Cause::kBadArgument;
    case ENOMEM: return Cause::kLimitReached;
    case EBUSY: return Cause::kStillInUse;
    case EPERM:
    case EACCES: return Cause::kNotPermitted;
    case EOPNOTSUPP: return Cause::kUnsupported;
    default: return Cause::kOther;
  }
}

}  // namespace

Nic::Nic(Scheduler& scheduler, NicConfig config)
    : adapter_(std::make_unique<Adapter>(scheduler, std::move(config))) {}

Nic::~Nic() = default;

const NicConfig& Nic::config() const { return adapter_->config; }
NicPort& Nic::port() { return adapter_->port; }
const NicPort& Nic::port() const { return adapter_->port; }

std::uint32_t Nic::allocate_pd() { return adapter_->pds.add({}); }

void Nic::free_pd(std::uint32_t pd) {
  check_unused(adapter_->pds.at(pd).users, "protection domain");
  adapter_->pds.erase(pd);
}

std::uint32_t Nic::register_region(RegionSpec spec) {
  return make_in(adapter_->pds.at(spec.pd), [&] { return adapter_->keys.add_region(std::move(spec)); });
}

std::uint32_t Nic::allocate_fast_region(std::uint32_t pd, std::uint32_t max_extents) {
  return make_in(adapter_->pds.at(pd), [&] { return adapter_->keys.add_fast_region(pd, max_extents); });
}

void Nic::deregister_region(std::uint32_t key) {
  --adapter_->pds.at(adapter_->keys.remove_region(key)).users;
}

std::uint32_t Nic::allocate_window(std::uint32_t pd, ibv_mw_type type) {
  return make_in(adapter_->pds.at(pd), [&] { return adapter_->keys.add_window(pd, type); });
}

void Nic::free_window(std::uint32_t key) { --adapter_->pds.at(adapter_->keys.remove_window(key)).users; }

std::uint32_t Nic::create_cq(CqSpec spec) { return adapter_->cqs.add(CompletionQueue(std::move(spec))); }

void Nic::request_notification(std::uint32_t cq, bool solicited_only) {
  adapter_->cqs.at(cq).arm(solicited_only);
}

void Nic::destroy_cq(std::uint32_t cq) {
  // IBA C11-17: not while a work queue uses it.
  check_unused(adapter_->cqs.at(cq).users, "completion queue");
  adapter_->cqs.erase(cq);
}

std::uint32_t Nic::create_srq(SrqSpec spec) {
  return make_in(adapter_->pds.at(spec.pd), [&] { return adapter_->srqs.add({.spec = std::move(spec)}); });
}

void Nic::set_srq_limit(std::uint32_t srq, std::uint32_t limit) { adapter_->srqs.at(srq).limit = limit; }

std::uint32_t Nic::srq_limit(std::uint32_t srq) const { return adapter_->srqs.at(srq).limit; }

void Nic::destroy_srq(std::uint32_t srq) {
  const SharedReceiveQueue& queue = adapter_->srqs.at(srq);
  check_unused(queue.users, "shared receive queue");
  --adapter_->pds.at(queue.spec.pd).users;
  adapter_->srqs.erase(srq);
}

std::uint32_t Nic::create_address_handle(std::uint32_t pd, const ibv_ah_attr& address,
                                         const MacAddress& peer_mac) {
  return make_in(adapter_->pds.at(pd), [&] {
    return adapter_->address_handles.add({pd, address, port().route_to(address, peer_mac)});
  });
}

void Nic::destroy_address_handle(std::uint32_t handle) {
  --adapter_->pds.at(adapter_->address_handles.at(handle).pd).users;
  adapter_->address_handles.erase(handle);
}

std::uint32_t Nic::create_qp(QpSpec spec) {
  const std::uint32_t qp = make_in(adapter_->pds.at(spec.pd), [&] {
    if (const std::optional<std::uint32_t> number = spec.management_number) {
      const std::uint32_t first = config().link_layer == LinkLayer::kInfiniBand ? 0 : 1;
      if (*number < first || *number > 1 || spec.type != IBV_QPT_UD)
        throw VerbError(EINVAL, "this port has no management queue pair {} of that type", *number);
      adapter_->qps.put(*number, std::make_unique<QueuePair>(*adapter_, *number, std::move(spec)));
      return *number;
    }
    return adapter_->qps.add_made([&](std::uint32_t number) {
      return std::make_unique<QueuePair>(*adapter_, number, std::move(spec));
    });
  });
  count_uses(*adapter_, adapter_->qps.at(qp).spec(), +1);
  return qp;
}

void Nic::modify_qp(std::uint32_t qp, const ibv_qp_attr& attributes, std::uint32_t mask,
                    const MacAddress& peer_mac) {
  adapter_->qps.at(qp).modify(attributes, mask, peer_mac);
}

ibv_qp_attr Nic::query_qp(std::uint32_t qp) const { return adapter_->qps.at(qp).query(); }

void Nic::destroy_qp(std::uint32_t qp) {
  const QpSpec& spec = adapter_->qps.at(qp).spec();
  for (const auto& [group, members] : adapter_->groups) {
    // IBA o10-2.2.3
    if (members.contains(qp)) throw VerbError(EBUSY, "the queue pair is still attached to {}", group.text());
  }
  adapter_->remember_destroyed(adapter_->qps.at(qp));
  count_uses(*adapter_, spec, -1);
  --adapter_->pds.at(spec.pd).users;
  adapter_->qps.erase(qp);
}

void Nic::attach_multicast(std::uint32_t qp, const Gid& group, Lid lid) {
  if (adapter_->qps.at(qp).spec().type != IBV_QPT_UD)
    throw VerbError(EINVAL, "only a UD queue pair can join a group");
  if (!group.is_multicast()) throw VerbError(EINVAL, "{} is not a multicast GID", group.text());
  if (config().link_layer == LinkLayer::kInfiniBand && !is_multicast(lid)) {
    throw VerbError(EINVAL, "LID {:#x} is not a multicast LID", raw(lid));
  }
  const auto found = adapter_->groups.find(group);
  const bool full = found == adapter_->groups.end()
                        ? adapter_->groups.size() == kMaxGroups
                        : found->second.size() == kMaxQpsPerGroup && !found->second.contains(qp);
  if (full) throw VerbError(ENOMEM, "the limit is {} groups of {} queue pairs", kMaxGroups, kMaxQpsPerGroup);
  adapter_->groups[group].insert(qp);
}

void Nic::detach_multicast(std::uint32_t qp, const Gid& group) {
  const auto found = adapter_->groups.find(group);
  if (found == adapter_->groups.end() || found->second.erase(qp) == 0) {
    throw VerbError(EINVAL, "the queue pair is not attached to {}", group.text());
  }
  if (found->second.empty()) adapter_->groups.erase(found);
}

void Nic::ring_doorbell(std::uint32_t qp) {
  if (QueuePair* found = adapter_->qps.find(qp)) adapter_->schedule(*found);
}

std::vector<QpReport> Nic::qps() const {
  std::vector<QpReport> reports;
  for (const auto& [number, qp] : adapter_->qps) reports.push_back(qp->report());
  std::ranges::sort(reports, {}, &QpReport::number);
  return reports;
}

std::optional<QpReport> Nic::find_qp(std::uint32_t number) const {
  if (const QueuePair* qp = adapter_->qps.find(number)) return qp->report();
  const auto found = std::ranges::find(adapter_->destroyed_qps, number, &QpReport::number);
  return found != adapter_->destroyed_qps.end() ? std::optional(*found) : std::nullopt;
}

ResourceCounts Nic::resource_counts() const {
  const Adapter& all = *adapter_;
  return {all.pds.size(),  all.keys.size(), all.cqs.size(),
          all.srqs.size(), all.qps.size(),  all.address_handles.size()};
}

const std::deque<Mishap>& Nic::mishaps() const { return adapter_->mishaps; }

void Nic::record_mishap(std::uint32_t qp, std::string what) { record({.qp = qp, .what = std::move(what)}); }
void Nic::record(Mishap mishap) { adapter_->record(std::move(mishap)); }
Observers<const Mishap&>& Nic::mishap_observers() { return adapter_->mishap_observers; }

void Nic::record_refusal(const VerbCall& call, const VerbError& refusal) {
  record({.kind = Mishap::Kind::kVerb,
          .cause = cause_of(refusal),
          .what = fmt::format("{} was refused: {}", call.verb, refusal.what()),
          .status = refusal.code(),
          .process = call.process,
          .call = call});
}

Observers<const VerbCall&>& Nic::success_observers() { return adapter_->success_observers; }

void Nic::watch_for_work(int process) {
  for (const auto& [number, qp] : adapter_->qps) {
    if (qp->spec().owner == process && !qp->spec().management_number) qp->watch_for_work();
  }
}

void Nic::report_work() {
  for (const auto& [number, qp] : adapter_->qps) qp->report_work();
}

void Nic::record_inherited_failures() {
  for (const auto& [number, qp] : adapter_->qps) qp->record_if_inherited(true);
}

std::vector<Mishap> Nic::hangs() const {
  std::vector<Mishap> found;
  for (const auto& [number, qp] : adapter_->qps) qp->find_hangs(found);
  return found;
}

void Nic::set_verb_gate(std::function<void(std::string_view)> gate) { adapter_->verb_gate = std::move(gate); }

void Nic::admit_verb(std::string_view verb) const {
  if (adapter_->verb_gate) adapter_->verb_gate(verb);
}

bool Nic::break_qp(std::uint32_t number, const std::string& reason) {
  QueuePair& qp = adapter_->qps.at(number);
  if (qp.state() == IBV_QPS_RESET || qp.state() == IBV_QPS_ERR || qp.spec().management_number) return false;
  qp.fail({Cause::kInjectedFault, reason});
  return true;
}

}  // namespace cnuas::rdma
