#include "rdma/switch/port_queues.h"

#include <deque>

#include "base/random.h"
#include "rdma/wire/congestion.h"

namespace cnuas::rdma {
namespace {

// What a port sends before its peer gets a turn, in which that may ask for a pause.
constexpr std::size_t kTurnBytes = 256 << 10;

// A queue from which nothing has left at this many looks is stuck, as in a pause storm, and not just slow.
// That is about a second at 1 Gb/s or more, and longer in proportion on a slower link.
constexpr unsigned kLooksUntilStuck = 32;

Duration look_interval(const Port& cable) {
  return std::max(pause_time(PauseRequest::kLongest, cable.rate()),
                  pause_time(PauseRequest::kLongest, BitRate()));
}

constexpr std::uint64_t bytes_in(ByteSize size) { return size.in_bytes(); }

// The inverse of eui64_of().
MacAddress mac_of(std::uint64_t guid) {
  MacAddress mac;
  store_big_endian<3>(&mac.bytes[0], guid >> 40 ^ 0x02'0000);
  store_big_endian<3>(&mac.bytes[3], guid);
  return mac;
}

double chance_of_mark(const Dcb& dcb, std::uint64_t depth) {
  const std::uint64_t min = bytes_in(dcb.ecn_min);
  const std::uint64_t max = bytes_in(dcb.ecn_max);
  if (depth <= min) return 0;
  return depth > max
             ? 1
             : dcb.ecn_probability * static_cast<double>(depth - min) / static_cast<double>(max - min);
}

}  // namespace

struct PortQueues::PortState {
  struct Waiting {
    Frame frame;
    PortState* counted_against = nullptr;  // its port of entry, if it is lossless
  };

  PortState(PortQueues& all, std::size_t port)
      : index(port),
        random(all.switch_.config().guid + port),
        pauses(all.scheduler_, [this, &all] { all.serve(*this); }),
        next_turn(all.scheduler_,
                  [this, &all] {
                    sent_this_turn = 0;
                    all.serve(*this);
                  }),
        next_look(all.scheduler_, [this, &all] { all.look_for_stalls(*this); }),
        renewal(all.scheduler_, [this, &all] { all.send_pause(*this, pausing); }),
        credit_subscription(
            all.switch_.port(port).credit_observers().add([this] { next_turn.arm_at_once(); })) {}

  std::size_t index;
  Dcb settings;

  // On the way out.
  std::array<std::deque<Waiting>, kPriorities> queues;
  std::array<QueueReport, kPriorities> reports;
  PrioritySet waiting = 0;
  RateGate gate;
  EtsArbiter arbiter;
  RandomStream random;
  Pauses pauses;
  std::size_t sent_this_turn = 0;
  Timer next_turn;
  std::array<unsigned, kPriorities> looks_since_sending{};
  Timer next_look;

  // On the way in.
  std::array<std::uint64_t, kPriorities> lossless_bytes{};
  PrioritySet pausing = 0;
  Timer renewal;

  Subscription credit_subscription;
};

PortQueues::PortQueues(Scheduler& scheduler, Switch& device)
    : scheduler_(scheduler),
      switch_(device),
      ports_(device.port_count()),
      in_use_(device.port_count()),
      port_subscription_(device.port_observers().add([this](std::size_t port) { follow_link(port); })) {}

PortQueues::~PortQueues() {
  for (const auto& port : ports_) {
    if (port) switch_.port(port->index).advertise(nullptr);
  }
}

const Dcb& PortQueues::settings(std::size_t port) const {
  static constexpr Dcb kDefaults;
  return ports_[port] ? ports_[port]->settings : kDefaults;
}

void PortQueues::configure(std::size_t index, const Dcb& settings) {
  if (!ports_[index] && settings == Dcb{}) return;
  if (!ports_[index]) ports_[index] = std::make_unique<PortState>(*this, index);
  PortState& port = *ports_[index];
  const Dcb old = std::exchange(port.settings, settings);
  for (QueueReport& report : port.reports) report.peak_bytes = report.queued_bytes;
  if ((old.pfc & ~settings.pfc) != 0) port.pauses.end_all();
  port.gate = {};
  set_pausing(port, port.pausing & settings.pfc);
  switch_.port(index).advertise(settings.has_queues() ? &port.settings : nullptr);
  port.next_turn.cancel();
  port.sent_this_turn = 0;
  serve(port);
}

QueueReport PortQueues::report(std::size_t index, unsigned priority) const {
  if (!ports_[index]) return {};
  const PortState& port = *ports_[index];
  QueueReport report = port.reports[priority];
  report.paused = (port.pauses.paused() & only(priority)) != 0;
  report.pausing = (port.pausing & only(priority)) != 0;
  return report;
}

void PortQueues::enqueue(std::size_t entry, std::size_t exit, Frame frame) {
  PortState& port = *ports_[exit];
  const unsigned priority = priority_of(frame.bytes());
  QueueReport& report = port.reports[priority];
  PortState* source = (settings(entry).pfc & only(priority)) != 0 ? ports_[entry].get() : nullptr;
  const bool fits = source != nullptr
                        ? source->lossless_bytes[priority] < bytes_in(source->settings.pause) + kHeadroom
                        : report.queued_bytes + frame.size() <= bytes_in(port.settings.queue);
  if (!fits) {
    ++report.dropped_frames;
    return switch_.counters(exit).add(source != nullptr ? SwitchCounter::kDropNoHeadroom
                                                        : SwitchCounter::kDropQueueFull);
  }
  if (source != nullptr) source->lossless_bytes[priority] += frame.size();
  report.queued_bytes += frame.size();
  port.queues[priority].push_back({std::move(frame), source});
  port.waiting |= only(priority);
  serve(port);
  report.peak_bytes = std::max(report.peak_bytes, report.queued_bytes);
  if (source != nullptr && source->lossless_bytes[priority] >= bytes_in(source->settings.pause))
    set_pausing(*source, source->pausing | only(priority));
}

void PortQueues::serve(PortState& port) {
  const Dcb& dcb = port.settings;
  const Instant now = scheduler_.now();
  while (const auto priority = port.arbiter.choose(dcb.ets, port.waiting & ~port.pauses.paused())) {
    if (dcb.has_queues() && port.sent_this_turn >= kTurnBytes) break;
    // A cable that leaves the process, as to another host, may be slower than the port's rate.
    if (!switch_.port(port.index).has_credits() || switch_.port(port.index).is_held_back()) break;
    if (!port.gate.is_open(now)) {
      if (!port.next_turn.armed()) port.next_turn.arm_at(port.gate.next_look(now));
      break;
    }
    Frame frame = dequeue(port, *priority);
    QueueReport& report = port.reports[*priority];
    // As it leaves, so that the mark tells of the queue as it is and does not wait in it.
    if ((dcb.ecn & only(*priority)) != 0 && port.random.chance(chance_of_mark(dcb, report.queued_bytes)) &&
        mark_congestion(frame.bytes())) {
      ++report.marked_frames;
      switch_.counters(port.index).add(SwitchCounter::kEcnMarked);
    }
    const std::size_t on_the_cable = frame.size() + kEthernetOverhead;
    port.gate.charge(now, on_the_cable, dcb.rate);
    port.arbiter.charge(dcb.ets, *priority, on_the_cable);
    port.sent_this_turn += on_the_cable;
    report.sent_bytes += frame.size();
    switch_.transmit(port.index, std::move(frame));
    port.next_turn.arm_at_once();
  }
  in_use_[port.index] = dcb.has_queues() || port.waiting != 0 ? 1 : 0;
  if (port.waiting != 0 && !port.next_look.armed())
    port.next_look.arm_after(look_interval(switch_.port(port.index)));
}

// The senders of what is stuck time out, as they would on hardware.
void PortQueues::look_for_stalls(PortState& port) {
  if (switch_.port(port.index).is_held_back()) port.looks_since_sending.fill(0);  // another host is only slow
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    if (port.queues[priority].empty() || ++port.looks_since_sending[priority] < kLooksUntilStuck) continue;
    for (PortState::Waiting& stuck : port.queues[priority]) stuck.frame.escort() = {};
  }
  if (port.waiting != 0) port.next_look.arm_after(look_interval(switch_.port(port.index)));
}

Frame PortQueues::dequeue(PortState& port, unsigned priority) {
  auto [frame, source] = std::move(port.queues[priority].front());
  port.queues[priority].pop_front();
  port.looks_since_sending[priority] = 0;
  if (port.queues[priority].empty()) port.waiting &= static_cast<PrioritySet>(~only(priority));
  port.reports[priority].queued_bytes -= frame.size();
  if (source != nullptr &&
      (source->lossless_bytes[priority] -= frame.size()) <= bytes_in(source->settings.pause) / 2)
    set_pausing(*source, source->pausing & ~only(priority));
  return std::move(frame);
}

void PortQueues::set_pausing(PortState& port, PrioritySet wanted) {
  const PrioritySet changed = std::exchange(port.pausing, wanted) ^ wanted;
  if (changed != 0) send_pause(port, changed | wanted);
}

// Those of `priorities` that are not being paused are told to resume.
void PortQueues::send_pause(PortState& port, PrioritySet priorities) {
  const Port& cable = switch_.port(port.index);
  const Duration longest = pause_time(PauseRequest::kLongest, cable.rate());
  port.renewal.arm_at(port.pausing != 0 ? scheduler_.now() + longest / 2 : kNever);
  if (!cable.link_up()) return;
  PauseRequest request{.priorities = priorities};
  for (unsigned priority = 0; priority < kPriorities; ++priority)
    request.quanta[priority] = (port.pausing & only(priority)) != 0 ? PauseRequest::kLongest : 0;
  switch_.counters(port.index).add(SwitchCounter::kPausesSent);
  switch_.transmit(port.index, emit_pause(mac_of(switch_.config().guid), request));
}

bool PortQueues::take_pause(std::size_t port, Bytes frame) {
  const std::optional<PauseRequest> request = parse_pause(frame);
  if (!request || settings(port).pfc == 0) return false;
  switch_.counters(port).add(SwitchCounter::kPausesReceived);
  ports_[port]->pauses.obey(*request, settings(port).pfc, switch_.port(port).rate());
  return true;
}

void PortQueues::follow_link(std::size_t index) {
  if (!ports_[index]) return;
  PortState& port = *ports_[index];
  if (switch_.carries(index, LinkLayer::kEthernet)) {
    if (port.pausing != 0) port.renewal.arm_at_once();
    return;
  }
  port.pauses.end_all();
  for (unsigned priority = 0; priority < kPriorities; ++priority) {
    switch_.counters(index).add(SwitchCounter::kDropLinkDown, port.queues[priority].size());
    while (!port.queues[priority].empty()) dequeue(port, priority);
  }
}

}  // namespace cnuas::rdma
