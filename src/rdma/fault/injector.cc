#include "rdma/fault/injector.h"

#include <algorithm>

#include "base/random.h"
#include "rdma/wire/congestion.h"

namespace cnuas::rdma {
namespace {

using Effect = FaultSpec::Effect;
using State = FaultReport::State;

constexpr Duration kLongestReordering = std::chrono::milliseconds(1);
constexpr std::size_t kPacketKinds = static_cast<std::size_t>(PacketKind::kAny);

struct Sighting {
  PacketKind kind = PacketKind::kOther;
  std::size_t guarded_bytes = 0;  // at the frame's end, where the ICRC or VCRC shows any change
};

PacketKind kind_of(const Packet& packet) {
  if (packet.bth.destination_qp <= 1) return PacketKind::kManagement;
  switch (traits_of(packet.bth.opcode).kind) {
    case MessageKind::kSend: return PacketKind::kSend;
    case MessageKind::kWrite: return PacketKind::kWrite;
    case MessageKind::kReadRequest: return PacketKind::kRead;
    case MessageKind::kReadResponse: return PacketKind::kReadResponse;
    case MessageKind::kAtomic:
    case MessageKind::kAtomicWrite: return PacketKind::kAtomic;
    case MessageKind::kCongestionNotification: return PacketKind::kCnp;
    default: return packet.aeth.is_ack() ? PacketKind::kAck : PacketKind::kNak;
  }
}

Sighting look_at(Bytes frame, LinkLayer link_layer) {
  Packet packet;
  if (parse(frame, link_layer, packet) != ParseResult::kOk)
    return {parse_pause(frame) ? PacketKind::kPause : PacketKind::kOther};
  return {kind_of(packet), static_cast<std::size_t>(frame.data() + frame.size() - packet.payload.data())};
}

bool acts_on_packets(const FaultSpec& spec) {
  return spec.effect == Effect::kDamage || spec.effect == Effect::kDrop;
}

bool frees_something(std::string_view verb) { return verb.starts_with("ibv_de"); }

}  // namespace

struct Injector::Fault : FaultReport {
  Fault(Injector& injector, FaultReport report)
      : FaultReport(std::move(report)),
        watch(injector.scheduler_, [this, &injector] { injector.start_watching(*this); }),
        strike(injector.scheduler_, [this, &injector] { injector.activate(*this); }),
        finish(injector.scheduler_, [this, &injector] { injector.end(*this); }),
        flap(injector.scheduler_, [this, &injector] { injector.set_link_down(*this, !holds_link_down); }),
        due(injector.scheduler_, [this, &injector] { injector.release(*this, injector.scheduler_.now()); }) {}

  bool wants_packets() const {
    return watching && spec.effect != Effect::kFailVerb &&
           (acts_on_packets(spec) || state == State::kWaiting);
  }
  bool wants_verbs() const {
    return spec.effect == Effect::kFailVerb ? watching
                                            : spec.effect == Effect::kFatal && state == State::kActive;
  }
  std::string name() const { return fmt::format("fault {} ({})", id, spec.options()); }

  bool watching = false;
  bool holds_link_down = false;
  // Decisions go by a packet's place among those of its kind and direction, so that they do not depend on
  // how acknowledgements, ARP or the other direction happen to fall between.
  std::array<std::uint64_t, 2 * kPacketKinds> decisions{};
  std::multimap<Instant, std::pair<Direction, Frame>> held;
  Timer watch, strike, finish, flap, due;
};

Injector::Injector(Scheduler& scheduler, Nic& nic) : scheduler_(scheduler), nic_(nic) {}

Injector::~Injector() {
  faults_.clear();
  update_hooks();
}

void Injector::add(std::uint32_t id, FaultSpec spec) {
  Fault& fault = *(faults_[id] = std::make_unique<Fault>(*this, FaultReport{id, std::move(spec)}));
  if (fault.spec.after != Duration{}) return fault.watch.arm_after(fault.spec.after);
  start_watching(fault);
}

void Injector::remove(std::uint32_t id) {
  const auto removed = faults_.extract(id);
  if (!removed) return;
  update_hooks();
  release(*removed.mapped(), kNever);
}

std::vector<const FaultReport*> Injector::reports() const {
  std::vector<const FaultReport*> all;
  all.reserve(faults_.size());
  for (const auto& [id, fault] : faults_) all.push_back(fault.get());
  return all;
}

void Injector::start_watching(Fault& fault) {
  fault.watching = true;
  const bool waits_for_one =
      fault.spec.nth || fault.spec.effect == Effect::kDrop || fault.spec.effect == Effect::kFailVerb;
  if (!waits_for_one) activate(fault);
  update_hooks();
}

// Whether the fault is to act on the packet or call that it has just seen. This runs inside the adapter, so
// whatever reaches further is left to timers.
bool Injector::counts_in(Fault& fault) {
  const FaultSpec& spec = fault.spec;
  const std::uint64_t first = spec.nth.value_or(1);
  if (++fault.seen < first) return false;
  if (fault.state == State::kWaiting) fault.strike.arm_at_once();
  if (!acts_on_packets(spec) && spec.effect != Effect::kFailVerb) return false;
  if (fault.seen - first + 1 == spec.count.value_or(spec.effect == Effect::kDamage ? 0 : 1)) {
    fault.watching = false;
    fault.finish.arm_at_once();
  }
  return true;
}

void Injector::activate(Fault& fault) {
  if (fault.state != State::kWaiting) return;
  fault.state = State::kActive;
  if (fault.spec.lasts && !fault.finish.armed()) fault.finish.arm_after(*fault.spec.lasts);
  switch (fault.spec.effect) {
    case Effect::kFatal:
      nic_.record({.cause = Cause::kInjectedFault, .what = fault.name() + " raised IBV_EVENT_DEVICE_FATAL"});
      nic_.port().raise(IBV_EVENT_DEVICE_FATAL);
      break_qps(fault);
      return set_link_down(fault, true);
    case Effect::kQpError: break_qps(fault); return end(fault);
    case Effect::kDown:
    case Effect::kFlap: return set_link_down(fault, true);
    default: return;
  }
}

void Injector::end(Fault& fault) {
  fault.state = State::kOver;
  fault.watching = false;
  set_link_down(fault, false);
}

void Injector::set_link_down(Fault& fault, bool down) {
  if (down || fault.holds_link_down) fault.last_acted = scheduler_.now();
  fault.holds_link_down = down;
  fault.link_downs += down ? 1 : 0;
  const bool flaps = fault.spec.effect == Effect::kFlap && fault.state == State::kActive;
  fault.flap.arm_at(flaps ? scheduler_.now() + fault.spec.flap : kNever);
  update_hooks();
}

void Injector::break_qps(Fault& fault) {
  for (const QpReport& qp : nic_.qps()) {
    if (fault.spec.qp != FaultSpec::kEveryQp && fault.spec.qp != qp.number) continue;
    if (nic_.break_qp(qp.number, fault.name() + " forced the queue pair into the error state"))
      ++fault.broken_qps;
  }
}

void Injector::update_hooks() {
  const auto any = [this](auto test) {
    return std::ranges::any_of(faults_, [&](const auto& entry) { return std::invoke(test, *entry.second); });
  };
  Port& cable = nic_.port().cable();
  cable.set_detour(nullptr);
  nic_.set_verb_gate(nullptr);
  if (any(&Fault::wants_packets))
    cable.set_detour([this](Direction direction, Frame frame) { carry(0, direction, std::move(frame)); });
  if (any(&Fault::wants_verbs)) nic_.set_verb_gate([this](std::string_view verb) { admit(verb); });
  cable.set_cut(any(&Fault::holds_link_down));
}

void Injector::admit(std::string_view verb) {
  for (const auto& [id, fault] : faults_) {
    if (!fault->wants_verbs()) continue;
    const bool dead = fault->spec.effect == Effect::kFatal;
    if (dead ? frees_something(verb) : verb != fault->spec.verb || !counts_in(*fault)) continue;
    ++fault->failed_verbs;
    throw VerbError(
        dead ? EIO : fault->spec.error.value_or(ENOMEM),
        {Cause::kInjectedFault, dead ? fault->name() + " has killed the adapter"
                                     : fmt::format("{} chose call {}", fault->name(), fault->seen)});
  }
}

void Injector::carry(std::uint32_t after_id, Direction direction, Frame frame) {
  std::optional<Sighting> sighting;
  for (auto next = faults_.upper_bound(after_id); next != faults_.end(); ++next) {
    Fault& fault = *next->second;
    if (!fault.wants_packets() || fault.spec.direction.value_or(direction) != direction) continue;
    if (!sighting) sighting = look_at(frame.bytes(), nic_.port().link_layer());
    if (fault.spec.packets != PacketKind::kAny && fault.spec.packets != sighting->kind) continue;
    if (counts_in(fault))
      return damage(fault, direction, std::move(frame), sighting->kind, sighting->guarded_bytes);
  }
  nic_.port().cable().resume(direction, std::move(frame));
}

void Injector::damage(Fault& fault, Direction direction, Frame frame, PacketKind kind,
                      std::size_t guarded_bytes) {
  const FaultSpec& spec = fault.spec;
  const std::size_t stream = 2 * static_cast<std::size_t>(kind) + (direction == Direction::kSent ? 0 : 1);
  RandomStream random(RandomStream(std::uint64_t{spec.seed} << 32 | stream).next() ^
                      RandomStream(fault.decisions[stream]++).next());
  const bool lost = random.chance(spec.loss) || spec.effect == Effect::kDrop;
  const bool corrupted = random.chance(spec.corruption);
  const bool duplicated = random.chance(spec.duplication);
  const bool reordered = random.chance(spec.reordering);
  const Duration wait = spec.delay + Duration(reordered ? 1 + random.below(kLongestReordering.count()) : 0);
  if (lost || corrupted || wait != Duration{}) fault.last_acted = scheduler_.now();

  if (lost || (wait != Duration{} && fault.held.size() >= kMaxHeldFrames)) {
    ++fault.dropped;
    return;
  }
  if (corrupted) {
    ++fault.corrupted;
    // Our cables carry no FCS. A frame that only the FCS would guard is lost, as at a real port.
    if (guarded_bytes == 0) return;
    const std::uint64_t bit = random.below(guarded_bytes * 8);
    frame.bytes().last(guarded_bytes)[bit / 8] ^= static_cast<std::uint8_t>(1 << bit % 8);
  }
  fault.duplicated += duplicated ? 1 : 0;
  fault.reordered += reordered ? 1 : 0;
  fault.delayed += spec.delay != Duration{} ? 1 : 0;
  const auto pass_on = [&](Frame copy) {
    if (wait == Duration{}) return carry(fault.id, direction, std::move(copy));
    copy.escort() = {};  // a delay that was asked for counts towards timeouts
    fault.held.emplace(scheduler_.now() + wait, std::pair(direction, std::move(copy)));
    fault.due.arm_at(fault.held.begin()->first);
  };
  if (duplicated) pass_on(frame.clone());
  pass_on(std::move(frame));
}

void Injector::release(Fault& fault, Instant up_to) {
  while (!fault.held.empty() && fault.held.begin()->first <= up_to) {
    auto [direction, frame] = std::move(fault.held.extract(fault.held.begin()).mapped());
    carry(fault.id, direction, std::move(frame));
  }
  if (!fault.held.empty()) fault.due.arm_at(fault.held.begin()->first);
}

}  // namespace cnuas::rdma
