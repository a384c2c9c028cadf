#include "lab/why/diagnosis.h"

#include <algorithm>
#include <numeric>

#include "rdma/nic/qp_transitions.h"

namespace cnuas::lab {
namespace {

using rdma::Cause;
using rdma::Gid;
using rdma::Mishap;
using rdma::QpReport;

// This runs on the data thread, so the search for the peer that was meant gives up in a very busy lab.
constexpr std::size_t kMostQpsSearched = 4096;
// A fault that has done nothing for this long is not to blame.
constexpr Duration kFaultMemory = std::chrono::seconds(30);

bool is_roce(AdapterRef adapter) { return adapter.nic().port().link_layer() == rdma::LinkLayer::kEthernet; }
bool is_connected(const QpReport& qp) { return qp.type != IBV_QPT_UD && qp.attributes.ah_attr.port_num != 0; }
Gid destination_of(const QpReport& qp) { return Gid::from_bytes(qp.attributes.ah_attr.grh.dgid.raw); }
bool has_gid(AdapterRef adapter, const Gid& gid) {
  const rdma::NicPort& port = adapter.nic().port();
  // A stopped guest's table is empty, but the address is still its own.
  if (!port.cable().link_up() && gid == Gid::from_ipv4(adapter.nic().config().ipv4)) return true;
  return std::ranges::count(port.gids(), gid) != 0;
}
int mtu_of(const QpReport& qp) { return 128 << qp.attributes.path_mtu; }
const char* type_of(const QpReport& qp) {
  return qp.type == IBV_QPT_RC ? "RC" : qp.type == IBV_QPT_UC ? "UC" : "UD";
}

Gid source_of(AdapterRef adapter, const QpReport& qp) {
  const std::vector<Gid>& gids = adapter.nic().port().gids();
  const std::size_t index = qp.attributes.ah_attr.grh.sgid_index;
  return index < gids.size() ? gids[index] : Gid{};
}

bool is_addressed_by(AdapterRef adapter, const QpReport& qp) {
  if (is_roce(adapter)) return has_gid(adapter, destination_of(qp));
  const rdma::PortSettings& port = adapter.nic().port().settings();
  return port.lid != rdma::Lid::kNone && qp.attributes.ah_attr.dlid >> port.lmc == raw(port.lid) >> port.lmc;
}

// "GID 127.42.0.2" or "LID 2": where the queue pair sends to, and where it sends from.
std::string target_of(AdapterRef adapter, const QpReport& qp) {
  return is_roce(adapter) ? "GID " + destination_of(qp).text()
                          : fmt::format("LID {}", qp.attributes.ah_attr.dlid);
}
std::string origin_of(AdapterRef adapter, const QpReport& qp) {
  return is_roce(adapter) ? "GID " + source_of(adapter, qp).text()
                          : fmt::format("LID {}", raw(adapter.nic().port().settings().lid));
}

std::string name_of(AdapterRef adapter, const QpReport& qp) {
  return fmt::format("queue pair {:#x} on {}{}", qp.number, adapter.name(),
                     qp.owner != 0 ? fmt::format(" (process {})", qp.owner) : "");
}

const Mishap* last_failure_of(AdapterRef adapter, std::uint32_t qp) {
  const std::deque<Mishap>& mishaps = adapter.nic().mishaps();
  const auto found = std::find_if(mishaps.rbegin(), mishaps.rend(), [qp](const Mishap& mishap) {
    return mishap.qp == qp && mishap.kind != Mishap::Kind::kHang && mishap.kind != Mishap::Kind::kStall &&
           mishap.cause != Cause::kFlushed;
  });
  return found != mishaps.rend() ? &*found : nullptr;
}

// Which switches are joined by links that are up.
class Islands {
 public:
  explicit Islands(Fabric& fabric) : leaders_(fabric.switches().size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const LinkPlan& link : fabric.plan().links) {
      const rdma::Port& port = fabric.switches()[link.from.device].port(link.from.port);
      if (port.link_up() && port.peer() == &fabric.switches()[link.to.device].port(link.to.port))
        leaders_[of(link.from.device)] = of(link.to.device);
    }
  }

  std::size_t of(std::size_t device) {
    while (leaders_[device] != device) device = leaders_[device] = leaders_[leaders_[device]];
    return device;
  }
  bool join(AdapterRef one, AdapterRef other) {
    return of(one.cabled_to().device) == of(other.cabled_to().device);
  }

 private:
  std::vector<std::size_t> leaders_;
};

class Inquiry {
 public:
  Inquiry(Fabric& fabric, AdapterRef adapter, const Mishap& mishap)
      : fabric_(fabric), own_(adapter), mishap_(mishap) {}

  Finding run() {
    if (mishap_.inherited) {
      return {mishap_.cause,
              "The process that registered the memory has ended, and another, such as its forked child, "
              "went on using the region.",
              "Register the memory in the process that uses it, or keep the one that did alive."};
    }
    if (mishap_.sought) return unanswered_address(*mishap_.sought);
    const std::optional<QpReport> qp = mishap_.qp != 0 ? own_.nic().find_qp(mishap_.qp) : std::nullopt;
    if (!qp || !is_connected(*qp)) return {mishap_.cause};
    qp_ = *qp;
    if (const auto far = find_adapter([&](AdapterRef adapter) { return is_addressed_by(adapter, qp_); }))
      peer_ = ConnectionEnd{*far, far->nic().find_qp(qp_.attributes.dest_qp_num)};
    Finding finding = peer_is_elsewhere()                 ? across_hosts()
                      : mishap_.cause == Cause::kNoAnswer ? silence()
                      : peer_ && peer_->qp                ? dispute(*peer_->qp)
                                                          : Finding{mishap_.cause};
    if (!finding.peer) finding.peer = peer_;
    return finding;
  }

 private:
  using Verdict = std::optional<Finding>;

  // Separate InfiniBand subnets use the same LIDs, so one that can be reached is preferred.
  std::optional<AdapterRef> find_adapter(const std::function<bool(AdapterRef)>& wanted) {
    std::optional<AdapterRef> found;
    for (const AdapterRef adapter : fabric_.adapter_refs()) {
      if (is_roce(adapter) != is_roce(own_) || !wanted(adapter)) continue;
      if (!found || islands().join(own_, adapter)) found = adapter;
    }
    return found;
  }

  Islands& islands() { return islands_ ? *islands_ : islands_.emplace(fabric_); }
  Cause wrong_address() const { return is_roce(own_) ? Cause::kWrongGid : Cause::kWrongLid; }

  bool is_shadow(AdapterRef adapter) const { return !fabric_.plan().placement.is_here(*adapter.blade); }
  // Shadows have no LIDs, so one that is unknown here may well be another host's.
  bool peer_is_elsewhere() const {
    return peer_ ? is_shadow(peer_->adapter) : fabric_.plan().placement.is_split() && !is_roce(own_);
  }

  // Only this end and the links can be seen.
  Finding across_hosts() {
    const std::string where = peer_ ? fmt::format("{} is on host {}", peer_->adapter.name(),
                                                  fabric_.plan().placement.host_of(*peer_->adapter.blade))
                                    : "No adapter on this host has " + target_of(own_, qp_);
    if (mishap_.cause == Cause::kNoAnswer || mishap_.sought) {
      if (Verdict verdict = dead_link(own_)) return *verdict;
      if (Verdict verdict = peer_ ? broken_path() : link_down_at_edge(where)) return *verdict;
      if (Verdict verdict = injected_fault(own_)) return *verdict;
    }
    return {mishap_.cause,
            where + ". Ends on different hosts are not compared; see the other end's entries."};
  }

  // The peer has answered, or has refused something of ours.
  Finding dispute(const QpReport& other) {
    const std::string peer = name_of(peer_->adapter, other);
    const Mishap* refusal =
        mishap_.cause == Cause::kRefusedByPeer ? last_failure_of(peer_->adapter, other.number) : nullptr;
    const Cause cause = refusal != nullptr ? refusal->cause : mishap_.cause;
    if (cause == Cause::kUnequalMtu && mtu_of(qp_) != mtu_of(other)) return unequal_mtus(other);
    if (refusal != nullptr) return {cause, fmt::format("At the other end, {}: {}.", peer, refusal->what)};
    if (cause == Cause::kEndlessRnr || (cause == Cause::kNoReceive && mishap_.kind != Mishap::Kind::kDrop)) {
      return {cause,
              fmt::format("The peer, {}, has {} receives posted{}. Its min_rnr_timer is {}, and this end's "
                          "rnr_retry is {}.",
                          peer, other.receives_posted, other.shares_receives ? " in its shared queue" : "",
                          other.attributes.min_rnr_timer, qp_.attributes.rnr_retry)};
    }
    if (cause == Cause::kTooManyReads) {
      return {cause,
              fmt::format("The peer, {}, has a max_rd_atomic of {}.", peer, other.attributes.max_rd_atomic)};
    }
    if (cause == Cause::kFlushed) {
      if (const Mishap* failure = last_failure_of(peer_->adapter, other.number))
        return {Cause::kPeerFailed,
                fmt::format("Before that, the peer, {}, had failed: {}.", peer, failure->what)};
    }
    return {cause};
  }

  Finding unequal_mtus(const QpReport& other) const {
    return {Cause::kUnequalMtu,
            fmt::format("The path MTU is {} here, but {} at {}.", mtu_of(qp_), mtu_of(other),
                        name_of(peer_->adapter, other)),
            fmt::format("Give both ends the same path_mtu when they move to RTR, such as IBV_MTU_{}.",
                        std::min(mtu_of(qp_), mtu_of(other)))};
  }

  Finding unanswered_address(const Gid& gid) {
    if (Verdict verdict = dead_link(own_)) return *verdict;
    const auto far = find_adapter([&](AdapterRef adapter) { return has_gid(adapter, gid); });
    if (!far) return {Cause::kWrongGid, fmt::format("No adapter in the lab has the GID {}.", gid.text())};
    peer_ = ConnectionEnd{*far};
    Verdict verdict = broken_path();
    Finding finding = verdict ? *verdict : is_shadow(*far) ? across_hosts() : lost_on_the_way();
    finding.peer = peer_;
    return finding;
  }

  // From what is certain to what is only likely.
  Finding silence() {
    if (Verdict verdict = dead_link(own_)) return *verdict;
    if (Verdict verdict = peer_ && !peer_->qp ? dead_link(peer_->adapter) : std::nullopt) return *verdict;
    if (Verdict verdict = misaddressed()) return *verdict;
    if (Verdict verdict = broken_path()) return *verdict;
    if (Verdict verdict = unfit_peer(*peer_->qp)) return *verdict;
    if (Verdict verdict = disagreement(*peer_->qp)) return *verdict;
    return lost_on_the_way();
  }

  bool leads_back_here(const QpReport& other) const {
    return is_connected(other) && other.attributes.dest_qp_num == qp_.number && is_addressed_by(own_, other);
  }

  // The queue pair that is connected to ours, which is most likely the one that ours was meant to reach.
  std::optional<ConnectionEnd> find_partner() const {
    std::size_t searched = 0;
    for (const AdapterRef adapter : fabric_.adapter_refs()) {
      if ((searched += adapter.nic().resource_counts().qps) > kMostQpsSearched) return std::nullopt;
      for (const QpReport& other : adapter.nic().qps()) {
        const bool is_ours = adapter == own_ && other.number == qp_.number;
        if (!is_ours && is_roce(adapter) == is_roce(own_) && leads_back_here(other))
          return ConnectionEnd{adapter, other};
      }
    }
    return std::nullopt;
  }

  // With no verdict, there is a peer and it has a queue pair.
  Verdict misaddressed() {
    if (peer_ && peer_->qp && leads_back_here(*peer_->qp)) return std::nullopt;
    const std::uint32_t wanted = qp_.attributes.dest_qp_num;
    const std::string target = fmt::format("This end sends to {}, which {}", target_of(own_, qp_),
                                           peer_ ? "is " + peer_->adapter.name() : "no adapter has");
    if (const std::optional<ConnectionEnd> partner = find_partner()) {
      const std::string name = name_of(partner->adapter, *partner->qp);
      if (peer_ && peer_->adapter == partner->adapter) {
        return Finding{
            Cause::kWrongQpNumber,
            fmt::format("This end's dest_qp_num is {:#x}{}, but the one that is connected to it is {}.",
                        wanted, wanted == qp_.number ? ", its own number" : "", name),
            fmt::format("Set dest_qp_num to {:#x} when moving to RTR.", partner->qp->number), partner};
      }
      const std::string origin = origin_of(partner->adapter, *partner->qp);
      return Finding{wrong_address(),
                     fmt::format("{}. The one that is connected to it is {}, at {}.", target, name, origin),
                     fmt::format("Give {} in ah_attr when moving to RTR.", origin), partner};
    }
    if (!peer_) return Finding{wrong_address(), target + "."};
    if (peer_->qp) return std::nullopt;
    if (qp_.heard_from_peer)
      return Finding{Cause::kPeerGone,
                     fmt::format("Queue pair {:#x} on {} no longer exists.", wanted, peer_->adapter.name())};
    return Finding{
        Cause::kWrongQpNumber,
        fmt::format("{}. That has no queue pair {:#x}, so either dest_qp_num or the address is wrong.",
                    target, wanted)};
  }

  Verdict dead_link(AdapterRef adapter) const {
    if (is_shadow(adapter)) return std::nullopt;
    const rdma::NicPort& port = adapter.nic().port();
    const std::string& device = fabric_.plan().switches[adapter.cabled_to().device].name;
    if (port.cable().is_cut()) {
      if (Verdict verdict = injected_fault(adapter)) return verdict;
    }
    if (!port.cable().link_up()) {
      return Finding{
          Cause::kLinkDown,
          fmt::format("The link between {} and port {} of switch {} is down.", adapter.name(),
                      adapter.cabled_to().port, device),
          port.cable().enabled()
              ? fmt::format("Bring it up: `cnuas switch link {} {} up`.", device, adapter.cabled_to().port)
              : "The adapter's own end is off; start the blade, or enable its port."};
    }
    if (port.settings().state == IBV_PORT_ACTIVE) return std::nullopt;
    return Finding{Cause::kLinkDown,
                   fmt::format("No subnet manager has made the port of {} active.", adapter.name()),
                   "Run one, as with `cnuas subnet manager on`."};
  }

  Verdict broken_path() {
    const AdapterRef far = peer_->adapter;
    for (const AdapterRef adapter : {own_, far}) {
      if (Verdict verdict = dead_link(adapter)) return verdict;
    }
    if (islands().join(own_, far)) return std::nullopt;
    const std::string why = fmt::format("No path leads from {} to {}", own_.name(), far.name());
    if (Verdict verdict = link_down_at_edge(why)) return verdict;
    return Finding{Cause::kLinkDown, why + ": no cable joins their switches.",
                   "Add a [[link]] to the lab file."};
  }

  // One that leads from the switches that this end reaches to the others.
  Verdict link_down_at_edge(const std::string& why) {
    const Placement& placement = fabric_.plan().placement;
    const std::size_t home = islands().of(own_.cabled_to().device);
    for (const LinkPlan& link : fabric_.plan().links) {
      if ((islands().of(link.from.device) == home) == (islands().of(link.to.device) == home)) continue;
      const SwitchPort& far = islands().of(link.to.device) == home ? link.from : link.to;
      if (!placement.is_here(far.device) && fabric_.switches()[far.device].port(far.port).is_cut()) {
        return Finding{Cause::kLinkDown,
                       fmt::format("{}: switch {}, on host {}, is out of reach.", why,
                                   fabric_.plan().switches[far.device].name, placement.host_of(far.device)),
                       "If `cnuas status` shows that host as lost, start it again with `cnuas up --split`."};
      }
      const SwitchPort& off =
          fabric_.switches()[link.to.device].port(link.to.port).enabled() ? link.from : link.to;
      const std::string& device = fabric_.plan().switches[off.device].name;
      return Finding{Cause::kLinkDown,
                     fmt::format("{}: the link on port {} of switch {} is down.", why, off.port, device),
                     fmt::format("Bring it up: `cnuas switch link {} {} up`.", device, off.port)};
    }
    return std::nullopt;
  }

  Verdict unfit_peer(const QpReport& other) const {
    const std::string peer = "The peer, " + name_of(peer_->adapter, other);
    const ibv_qp_state state = other.attributes.qp_state;
    if (state == IBV_QPS_ERR) {
      if (const Mishap* failure = last_failure_of(peer_->adapter, other.number)) {
        return Finding{failure->cause == Cause::kInjectedFault ? failure->cause : Cause::kPeerFailed,
                       fmt::format("{}, had failed first: {}.", peer, failure->what)};
      }
    }
    if (other.destroyed)
      return Finding{Cause::kPeerGone, peer + ", has been destroyed, or its process has ended."};
    if (state == IBV_QPS_ERR)
      return Finding{Cause::kPeerGone, peer + ", has disconnected or was moved to ERR."};
    if (other.type != qp_.type)
      return Finding{Cause::kWrongQpType,
                     fmt::format("{}, is {}, and this end is {}.", peer, type_of(other), type_of(qp_))};
    if (state >= IBV_QPS_RTR) return std::nullopt;
    return Finding{Cause::kPeerNotReady, fmt::format("{}, is still in {}, where it drops all that arrives.",
                                                     peer, rdma::name_of(state))};
  }

  Verdict disagreement(const QpReport& other) const {
    const AdapterRef far = peer_->adapter;
    const std::string peer = "The peer, " + name_of(far, other);
    if (is_roce(own_) ? destination_of(other) != source_of(own_, qp_) : !is_addressed_by(own_, other)) {
      return Finding{
          wrong_address(),
          fmt::format("{}, is connected to {}, but this end sends from {}.", peer, target_of(far, other),
                      origin_of(own_, qp_)),
          fmt::format("At the peer, give {} in ah_attr when moving to RTR.", origin_of(own_, qp_))};
    }
    for (const auto& [sender, receiver] : {std::pair(&qp_, far), std::pair(&other, own_)}) {
      if (sender->attributes.ah_attr.is_global == 0 || has_gid(receiver, destination_of(*sender))) continue;
      return Finding{Cause::kWrongGid,
                     fmt::format("Queue pair {:#x} sends to the GID {}, which {} does not have.",
                                 sender->number, destination_of(*sender).text(), receiver.name())};
    }
    if (other.attributes.dest_qp_num != qp_.number) {
      return Finding{Cause::kWrongQpNumber,
                     fmt::format("{}, sends its answers to queue pair {:#x}, but this end is {:#x}.", peer,
                                 other.attributes.dest_qp_num, qp_.number),
                     fmt::format("At the peer, set dest_qp_num to {:#x} when moving to RTR.", qp_.number)};
    }
    if (!rdma::pkeys_match(qp_.pkey, other.pkey))
      return Finding{Cause::kWrongPKey, fmt::format("{}, has the P_Key {:#x}, and this end has {:#x}.", peer,
                                                    other.pkey, qp_.pkey)};
    if (qp_.first_send_psn != other.first_receive_psn) {
      return Finding{Cause::kWrongPsn,
                     fmt::format("{}, was given an rq_psn of {:#x}, but this end an sq_psn of {:#x}.", peer,
                                 other.first_receive_psn, qp_.first_send_psn)};
    }
    return std::nullopt;
  }

  Verdict injected_fault(AdapterRef adapter) const {
    const std::vector<const rdma::FaultReport*> faults = fabric_.faults().on(adapter);
    const auto latest = std::ranges::max_element(faults, {}, &rdma::FaultReport::last_acted);
    if (latest == faults.end()) return std::nullopt;
    const rdma::FaultReport& fault = **latest;
    if (!adapter.nic().port().cable().is_cut() && fault.last_acted < mishap_.when - kFaultMemory)
      return std::nullopt;
    const std::string deeds =
        fault.link_downs != 0
            ? "has taken its link down"
            : fmt::format("has dropped {}, corrupted {} and held back {} of {} frames", fault.dropped,
                          fault.corrupted, std::max(fault.delayed, fault.reordered), fault.seen);
    return Finding{
        Cause::kInjectedFault,
        fmt::format("Fault {} ({}) on {} {}.", fault.id, fault.spec.options(), adapter.name(), deeds),
        fmt::format("It was asked for; `cnuas fault clear --id {}` removes it.", fault.id)};
  }

  Finding lost_on_the_way() const {
    for (const AdapterRef adapter : {own_, peer_->adapter}) {
      if (Verdict verdict = injected_fault(adapter)) return *verdict;
    }
    for (const AdapterRef adapter : {own_, peer_->adapter}) {
      if (const rdma::PrioritySet paused = adapter.nic().port().paused())
        return {Cause::kCongestion, fmt::format("PFC has paused priority {} at {}.",
                                                rdma::priorities_text(paused), adapter.name())};
    }
    for (const AdapterRef adapter : {peer_->adapter, own_}) {
      const auto [device, port] = adapter.cabled_to();
      const rdma::Switch& top = fabric_.switches()[device];
      if (const std::uint64_t drops = top.counters(port)[rdma::SwitchCounter::kDropQueueFull]) {
        return {
            Cause::kCongestion,
            fmt::format("Port {} of switch {}, which leads to {}, has dropped {} frames from a full queue.",
                        port, top.name(), adapter.name(), drops)};
      }
    }
    return {Cause::kNoAnswer, fmt::format("Nothing is amiss at either end, and the links to {} are up now.",
                                          peer_->adapter.name())};
  }

  Fabric& fabric_;
  AdapterRef own_;
  const Mishap& mishap_;
  QpReport qp_;
  std::optional<ConnectionEnd> peer_;
  std::optional<Islands> islands_;
};

}  // namespace

Finding diagnose(Fabric& fabric, AdapterRef adapter, const Mishap& mishap) {
  return Inquiry(fabric, adapter, mishap).run();
}

}  // namespace cnuas::lab
