#include "lab/split/cables.h"

#include "lab/split/escort_relay.h"
#include "rdma/switch/port_queues.h"

namespace cnuas::lab::split {
namespace {

struct FrameHead {
  std::uint32_t from_end = 0;
  std::uint32_t hops = 0;  // so that a routing loop through two hosts ends like any other
  EscortRelay::Ticket ticket = 0;
};

// The tickets follow it.
struct TicketsHead {
  std::uint64_t from_end = 0;
};

struct Credit {
  std::uint32_t from_end = 0;
  std::uint32_t bytes = 0;
};

// Short frames cost as much as this, so that the window also bounds their number.
std::size_t cost_of(std::size_t frame_size) { return std::max<std::size_t>(frame_size, 256); }

}  // namespace

// A cable from one of our ports to another host.
class Cables::Crossing {
 public:
  Crossing(Scheduler& scheduler, Cables& cables, std::size_t own_end)
      : post_(cables.post_),
        own_end_(static_cast<std::uint32_t>(own_end)),
        host_(cables.host_of(own_end ^ 1)),
        shadow_(cables.port_of(own_end ^ 1)),
        counters_(cables.switches_[cables.place_of(own_end).device].counters(cables.place_of(own_end).port)),
        escorts_(scheduler,
                 [this](const std::vector<EscortRelay::Ticket>& tickets) {
                   post_.send(host_, mesh::Topic::kTickets, bytes_of(TicketsHead{own_end_}),
                              {reinterpret_cast<const std::uint8_t*>(tickets.data()),
                               std::span(tickets).size_bytes()});
                 }),
        repayment_(scheduler, [this] { repay(); }),
        credit_subscription_(shadow_.credit_observers().add([this] { repayment_.arm_at_once(); })) {
    shadow_.set_detour([this](rdma::Direction direction, rdma::Frame frame) {
      if (direction == rdma::Direction::kReceived) send(std::move(frame));
    });
  }
  ~Crossing() { shadow_.set_detour(nullptr); }

  void receive(const FrameHead& head, Bytes bytes) {
    constexpr std::uint32_t kMoreThanAnyRoute = 255;
    rdma::Escort deputy = escorts_.deputy_for(head.ticket);
    if (bytes.size() > rdma::Frame::kMaxSize) return counters_.add(rdma::SwitchCounter::kDropOversized);
    rdma::Frame frame(bytes);
    frame.escort() = std::move(deputy);
    for (std::uint32_t hops = std::min(head.hops, kMoreThanAnyRoute); hops > 0; --hops) frame.count_hop();
    if (!shadow_.link_up()) counters_.add(rdma::SwitchCounter::kDropLinkDown);
    shadow_.resume(rdma::Direction::kSent, std::move(frame));
    // The timer runs after the switch has had the frame, and has perhaps withheld its credits.
    if ((owed_ += cost_of(bytes.size())) >= kWindow / 4) repayment_.arm_at_once();
  }

  void take_credit(std::size_t bytes) {
    in_flight_ -= std::min(bytes, in_flight_);
    follow_window();
  }

  void take_tickets(Bytes tickets) {
    using Ticket = EscortRelay::Ticket;
    for (; tickets.size() >= sizeof(Ticket); tickets = tickets.subspan(sizeof(Ticket)))
      escorts_.take_back(pci::read_as<Ticket>(tickets));
  }

  void reset() {
    escorts_.reset();
    owed_ = 0;
    take_credit(in_flight_);
  }

 private:
  void send(rdma::Frame frame) {
    if (in_flight_ >= kMostInFlight) return counters_.add(rdma::SwitchCounter::kDropQueueFull);
    const FrameHead head{own_end_, frame.count_hop() - 1, escorts_.keep(std::move(frame.escort()))};
    post_.send(host_, mesh::Topic::kFrame, bytes_of(head), frame.bytes());
    in_flight_ += cost_of(frame.size());
    follow_window();
  }

  void follow_window() {
    shadow_.withhold_credits(in_flight_ >= kWindow);
    shadow_.hold_back_ethernet(in_flight_ >= kWindow);
  }

  void repay() {
    if (owed_ == 0 || !shadow_.has_credits() || shadow_.is_held_back()) return;
    post_.send(host_, mesh::Topic::kCredit,
               bytes_of(Credit{own_end_, static_cast<std::uint32_t>(std::exchange(owed_, 0))}), {});
  }

  mesh::Post& post_;
  std::uint32_t own_end_;
  std::size_t host_;
  rdma::Port& shadow_;
  rdma::SwitchCounters& counters_;
  std::size_t in_flight_ = 0;
  std::size_t owed_ = 0;
  EscortRelay escorts_;
  Timer repayment_;
  Subscription credit_subscription_;
};

Cables::Cables(Scheduler& scheduler, const LabPlan& plan, std::deque<rdma::Switch>& switches,
               mesh::Post& post)
    : plan_(plan), switches_(switches), post_(post), crossings_(2 * plan.links.size()) {
  const std::size_t own_host = plan.placement.own_host;
  for (std::size_t end = 0; end < crossings_.size(); ++end) {
    if (host_of(end) != own_host) port_of(end).set_cut(true);
  }
  std::map<std::size_t, std::map<std::size_t, std::size_t>> own_ends;  // by switch and port
  for (std::size_t end = 0; end < crossings_.size(); ++end) {
    switches[place_of(end).device].counters(place_of(end).port) = {};  // that link was never up
    if (host_of(end) != own_host) continue;
    own_ends[place_of(end).device][place_of(end).port] = end;
    announced_[end] = state_of(end);
    if (host_of(end ^ 1) != own_host) crossings_[end ^ 1] = std::make_unique<Crossing>(scheduler, *this, end);
  }
  for (auto& [device, at_port] : own_ends) {
    subscriptions_.push_back(
        switches[device].port_observers().add([this, ends = std::move(at_port)](std::size_t port) {
          if (const auto found = ends.find(port); found != ends.end()) announce_if_changed(found->second);
        }));
  }
  subscriptions_.insert(
      subscriptions_.end(),
      {post.presence_observers().add([this](std::size_t host, bool present) { follow(host, present); }),
       post.take<EndState>(mesh::Topic::kCableEnd,
                           [this](std::size_t host, EndState state, Bytes) { copy_state(host, state); }),
       post.take<FrameHead>(mesh::Topic::kFrame,
                            [this](std::size_t host, FrameHead head, Bytes frame) {
                              if (Crossing* crossing = crossing_from(host, head.from_end))
                                crossing->receive(head, frame);
                            }),
       post.take<TicketsHead>(mesh::Topic::kTickets,
                              [this](std::size_t host, TicketsHead head, Bytes tickets) {
                                if (Crossing* crossing = crossing_from(host, head.from_end))
                                  crossing->take_tickets(tickets);
                              }),
       post.take<Credit>(mesh::Topic::kCredit, [this](std::size_t host, Credit credit, Bytes) {
         if (Crossing* crossing = crossing_from(host, credit.from_end)) crossing->take_credit(credit.bytes);
       })});
}

Cables::~Cables() = default;

const SwitchPort& Cables::place_of(std::size_t end) const {
  return end % 2 == 0 ? plan_.links[end / 2].from : plan_.links[end / 2].to;
}

rdma::Port& Cables::port_of(std::size_t end) const {
  return switches_[place_of(end).device].port(place_of(end).port);
}
std::size_t Cables::host_of(std::size_t end) const { return plan_.placement.host_of(place_of(end).device); }

Cables::Crossing* Cables::crossing_from(std::size_t host, std::size_t end) const {
  return end < crossings_.size() && host_of(end) == host ? crossings_[end].get() : nullptr;
}

// A third host learns from `cut` that two others have lost each other. An outside client can take a cable's
// place.
Cables::EndState Cables::state_of(std::size_t end) const {
  rdma::Switch& device = switches_[place_of(end).device];
  const rdma::Port& port = port_of(end);
  const bool reaches_far_host = host_of(end ^ 1) == host_of(end) || post_.is_present(host_of(end ^ 1));
  return {.rate = device.queues().settings(place_of(end).port).rate,
          .end = static_cast<std::uint32_t>(end),
          .mode = static_cast<std::uint16_t>(device.mode(place_of(end).port)),
          .enabled = port.enabled(),
          .cut = !reaches_far_host || port.peer() != &port_of(end ^ 1)};
}

void Cables::announce_changes() {
  for (const auto& [end, state] : announced_) announce_if_changed(end);
}

void Cables::announce_if_changed(std::size_t end) {
  const EndState state = state_of(end);
  if (std::exchange(announced_[end], state) == state) return;
  for (std::size_t host = 0; host < plan_.placement.hosts; ++host)
    post_.send(host, mesh::Topic::kCableEnd, bytes_of(state), {});
}

void Cables::copy_state(std::size_t host, const EndState& state) {
  if (state.end >= crossings_.size() || host_of(state.end) != host ||
      state.mode >= rdma::kPortModeNames.size())
    return;
  const auto [device, port] = place_of(state.end);
  rdma::Switch& shadow = switches_[device];
  // A pause is counted in bit times, at the lower of the two ends' rates.
  shadow.queues().configure(port, {.rate = state.rate});
  shadow.set_mode(port, static_cast<rdma::PortMode>(state.mode));
  // In the order that cannot bring the link up for a moment.
  if (state.cut != 0) shadow.port(port).set_cut(true);
  shadow.port(port).set_enabled(state.enabled != 0);
  shadow.port(port).set_cut(state.cut != 0);
}

void Cables::follow(std::size_t host, bool present) {
  for (std::size_t end = 0; end < crossings_.size() && !present; ++end) {
    if (host_of(end) != host) continue;
    port_of(end).set_cut(true);
    port_of(end).set_enabled(true);  // as it will be when the host is started again
    if (crossings_[end]) crossings_[end]->reset();
  }
  announce_changes();
  for (const auto& [end, state] : announced_) post_.send(host, mesh::Topic::kCableEnd, bytes_of(state), {});
}

}  // namespace cnuas::lab::split
