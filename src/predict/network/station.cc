#include "predict/network/station.h"

#include "predict/network/station_nic.h"
#include "predict/network/station_prefetch.h"
#include "predict/network/station_switch.h"

namespace cnuas::predict {

Station::Station(FlowTable& table, Design design)
    : table_(&table),
      details_(std::move(design.ports)),
      nodes_(std::move(design.nodes)),
      switches_(design.switches),
      classes_(design.classes),
      reach_(design.reach),
      ports_(details_.size()),
      queues_(details_.size() * classes_),
      headrooms_(queues_.size()),
      rotas_(queues_.size()),
      banked_(details_.size()) {
  for (std::size_t index = 0; index < details_.size(); ++index) {
    PortDetails& port = details_[index];
    ports_[index].pace = Pace(port.rate);
    ports_[index].delay = static_cast<std::uint32_t>(port.delay);
    for (Queue& queue : std::span(queues_).subspan(index * classes_, classes_)) {
      // Every queue counts as deep where each packet needs a look as it leaves.
      queue.kmin_bytes = port.reports_load ? -1 : port.marking.kmin_bytes;
      queue.threshold_shift = port.buffer.threshold_shift;
    }
    trims_ |= port.trimming.queue_bytes != 0;
    if (port.lossy()) port.before_loss = packets_before_loss(port.loss, draw(~port.seed, 0));
    if (port.peer == PortDesign::kRemote) continue;
    lookahead_ = std::min(lookahead_, port.delay);
    has_links_among_like_nodes_ |= (port.node < switches_) == (details_[port.peer].node < switches_);
  }
  restart_at(0);
}

void Station::connect(PortIndex port, Station& far_station, PortIndex far_port, unsigned share) {
  Node& far_node = far_station.node_of(far_port);
  ports_[port].peer_inbox = &far_node.mailbox.inbox(share);
  ports_[port].peer_hop = far_port - far_node.first_port;
}

Nanos Station::next_event() const {
  Nanos next = std::min(hosts_next_event_, starts_.empty() ? kNoTime : starts_.front().first);
  for (std::size_t node = 0; node < switches_; ++node) next = std::min(next, nodes_[node].next_event());
  return next;
}

bool Station::is_paused(PortIndex port) const {
  return std::ranges::any_of(std::span(queues_).subspan(queue_of(port, 0), classes_), &Queue::paused);
}

void Station::add_flow(FlowId flow, Nanos time) {
  CNUAS_CHECK(time >= now());
  starts_.push({time, flow});
  ++open_flows_;
}

void Station::abandon_flow(FlowId flow) {
  Sender& sender = table_->senders[flow];
  end_flow(sender, Sender::State::kAbandoned);
  sender.rewound = true;
  wake(sender.port);
}

void Station::set_down(PortIndex index, bool down) {
  PortDetails& port = details_[index];
  if (!port.lossy()) node_of(index).faulty_ports += static_cast<int>(down) - static_cast<int>(port.down);
  port.down = down;
  ++irregularities_;
  if (!down) return;
  // No resume can come now, and the queues have to drain.
  for (std::uint32_t traffic_class = 0; traffic_class < classes_; ++traffic_class)
    set_paused(index, traffic_class, false, now());
  wake(index);
}

// Has a port look for work when the station next runs.
void Station::wake(PortIndex port) {
  ++irregularities_;
  node_of(port).next_port_event = now();
  if (!is_switch(node_of(port))) hosts_next_event_ = now();
  if (!ports_[port].stepwise) return;
  details_[port].wake_at = now();
  set_timer(port);
}

bool Station::has_flows(PortIndex port) const {
  return std::ranges::any_of(std::span(rotas_).subspan(queue_of(port, 0), classes_),
                             [](const Rota& rota) { return !rota.flows().empty(); });
}

// Derives how a port is to be served.
[[gnu::noinline]] void Station::review(PortIndex index) {
  Port& port = ports_[index];
  PortDetails& details = details_[index];
  const bool had_flows = port.has_flows;
  port.has_flows = has_flows(index);
  if (had_flows && !port.has_flows) details.wake_at = details.timeout_at = kNoTime;
  set_timer(index);
  port.stepwise = port.has_flows || classes_ > 1 || details.node >= switches_;
  for (Queue& queue : std::span(queues_).subspan(queue_of(index, 0), classes_)) {
    queue.known_peak =
        static_cast<std::int32_t>(std::min<std::int64_t>(details.counters.peak_queue_bytes, INT32_MAX));
    queue.stepwise = port.stepwise;
    queue.plain_up_to = static_cast<std::int32_t>(std::min<std::int64_t>(queue.kmin_bytes, queue.known_peak));
  }
}

void Station::post_starts(Nanos before) {
  while (!starts_.empty() && starts_.front().first < before) {
    const auto [time, flow] = starts_.pop();
    const PortIndex port = table_->senders[flow].port;
    Node& node = node_of(port);
    node.mailbox.inbox(0).push(time) = Packet{.when = Moment(time, Moment::kStart, port - node.first_port),
                                              .flow = flow,
                                              .kind = Packet::Kind::kFlowStart};
  }
}

inline std::span<Packet> Station::take_arrivals(Node& node, Nanos until) {
  const std::span<Packet> arrivals =
      node.mailbox.take(until, reach_, !is_switch(node), scratch_->sorter, scratch_->arrivals);
  if (arrivals.empty()) return arrivals;
  arrivals_ += arrivals.size();
  last_event_ = std::max(last_event_, arrivals.back().when.time());
  return node.faulty_ports == 0 ? arrivals : without_lost(node, arrivals);
}

[[gnu::noinline]] void Station::run_switch(Node& node, Nanos until) {
  switch_ = &node;
  const bool cold = beyond_cache_ && node.mailbox.near_packets() >= node.ports;
  for (std::size_t port = 0; cold && port < node.ports; ++port) prefetch(&queues_[node.first_port + port]);
  const std::span<Packet> arrivals = take_arrivals(node, until);
  scratch_->first_unsettled = arrivals.data();
  forward(node, arrivals);

  Nanos next = kNoTime;
  const bool logged = node.near_threshold;
  Queue* const queues = &queues_[node.first_port];
  for (PortIndex index = node.first_port, end = index + node.ports; index < end; ++index) {
    if (cold) prefetch_ports(index + 1, end);
    Queue& queue = queues[index - node.first_port];
    if (queue.bytes == 0 && !queue.stepwise) continue;
    Port& port = ports_[index];
    if (queue.stepwise) [[unlikely]] {
      step_through(index, until, until);
      next = std::min({next, port.look_at, port.timer_at});
      continue;
    }
    if (logged || queue.paused || queue.bytes > queue.plain_up_to) {
      drain(node, index, until);
      note_depth(index, queue, queue.bytes);
    } else {
      node.held -= queue.bytes;
      drain_plainly(port, queue, queues, until);
      node.held += queue.bytes;
    }
    next = std::min(next, (queue.bytes == 0) | queue.paused ? kNoTime : port.busy_until);
  }
  node.next_port_event = next;

  if (logged) settle_buffer(node, arrivals.data() + arrivals.size(), until);
  for (const Departure& left : scratch_->departures) {
    if (left.account == kNoAccount) continue;
    queues_[left.account].held -= left.bytes;
    node.held -= left.bytes;
  }
  scratch_->departures.resize(0);
}

inline void Station::run_host(Node& node, Nanos until) {
  for (Packet& packet : take_arrivals(node, until)) {
    if (PortIndex port = 0; deliver(node, packet, port)) enqueue_stepwise(port, packet);
  }
  Nanos next = kNoTime;
  for (PortIndex index = node.first_port, end = index + node.ports; index < end; ++index) {
    step_through(index, until, until);
    next = std::min({next, ports_[index].look_at, ports_[index].timer_at});
  }
  node.next_port_event = next;
}

[[gnu::flatten, gnu::noinline]] void Station::run_hosts(Nanos until) {
  switch_ = nullptr;
  const std::span<Node> hosts = std::span(nodes_).subspan(switches_);
  hosts_next_event_ = kNoTime;
  for (std::size_t before = kHostsAhead; beyond_cache_ && before > 0; --before)
    prefetch_hosts(switches_ - before);
  for (Node& host : hosts) {
    if (beyond_cache_) prefetch_hosts(&host - nodes_.data());
    if (host.next_event() < until) run_host(host, until);
    hosts_next_event_ = std::min(hosts_next_event_, host.next_event());
  }
  if (!has_links_among_like_nodes_) return;
  for (const Node& host : hosts) hosts_next_event_ = std::min(hosts_next_event_, host.next_event());
}

// The switches and the hosts leapfrog, so that each turn but the first is two delays long.
void Station::run(Nanos limit, Nanos until, bool beyond_cache) {
  thread_local Scratch scratch;
  scratch_ = &scratch;
  while (switches_now_ < limit || hosts_now_ < limit) {
    const Nanos quiet_until = std::min(next_event(), limit);
    switches_now_ = std::max(switches_now_, quiet_until);
    hosts_now_ = std::max(hosts_now_, quiet_until);
    if (quiet_until == limit) break;

    const Nanos like_limit =
        has_links_among_like_nodes_ ? std::min(switches_now_, hosts_now_) + lookahead_ : kNoTime;
    switches_now_ = std::max(switches_now_, std::min({limit, hosts_now_ + lookahead_, like_limit}));
    const Nanos hosts_before = hosts_now_;
    hosts_now_ = std::max(hosts_now_, std::min({until, switches_now_ + lookahead_, like_limit}));
    beyond_cache_ = beyond_cache;
    post_starts(std::max(switches_now_, hosts_now_));
    for (Node& node : std::span(nodes_).first(switches_)) {
      if (node.next_event() < switches_now_) run_switch(node, switches_now_);
    }
    beyond_cache_ = beyond_cache && hosts_now_ != hosts_before;
    run_hosts(hosts_now_);
  }
  if (limit != until || notices_.size() < 2) return;
  const auto sooner = [](const Notice& a, const Notice& b) {
    return std::pair(a.raised, a.order) < std::pair(b.raised, b.order);
  };
  if (!std::ranges::is_sorted(notices_, sooner)) std::ranges::stable_sort(notices_, sooner);
}

void Station::restart_at(Nanos time) {
  switches_now_ = hosts_now_ = time;
  hosts_next_event_ = kNoTime;
  for (Rota& rota : rotas_) rota.rebuild(*table_);
  for (Node& node : nodes_) {
    node.mailbox.gather();
    node.next_port_event = kNoTime;
    node.held = node.faulty_ports = 0;
    node.near_threshold = false;
    for (PortIndex port = node.first_port; port < node.first_port + node.ports; ++port) {
      review(port);
      node.faulty_ports += details_[port].down || details_[port].lossy() ? 1 : 0;
      node.next_port_event = std::min({node.next_port_event, ports_[port].look_at, ports_[port].timer_at});
      for (std::uint32_t index = queue_of(port, 0); index < queue_of(port, classes_); ++index) {
        Queue& queue = queues_[index];
        queue.near_threshold = headrooms_[index].pausing || headrooms_[index].used != 0;
        node.near_threshold |= queue.near_threshold;
        node.held += queue.held;
        if (!ports_[port].stepwise && queue.bytes != 0 && !queue.paused)
          node.next_port_event = std::min(node.next_port_event, std::max(time, ports_[port].busy_until));
      }
    }
    if (!is_switch(node)) hosts_next_event_ = std::min(hosts_next_event_, node.next_event());
  }
}

PortCounters Station::recent_counters(PortIndex port) const {
  PortCounters counters = details_[port].counters;
  counters.wire_bytes += ports_[port].wire_bytes;
  return counters;
}

void Station::bank_counters(bool peaks_from_queues) {
  for (PortIndex port = 0; port < port_count(); ++port) {
    banked_[port].add(recent_counters(port));
    ports_[port].wire_bytes = 0;
    PortCounters& counters = details_[port].counters = {};
    for (std::uint32_t i = 0; peaks_from_queues && i < classes_; ++i)
      counters.peak_queue_bytes = std::max(counters.peak_queue_bytes, queues_[queue_of(port, i)].bytes);
    review(port);
  }
}

void Station::add_counters(const std::vector<PortCounters>& counters) {
  for (std::size_t port = 0; port < counters.size(); ++port) banked_[port].add(counters[port]);
}

PortCounters Station::total_counters(PortIndex port) const {
  PortCounters total = banked_[port];
  total.add(recent_counters(port));
  return total;
}

void Station::archive(Archive& archive) {
  for (Node& node : nodes_) archive(node.mailbox);
  for (Port& port : ports_) archive(port.busy_until, port.wire_bytes, port.look_at);
  for (PortDetails& port : details_)
    archive(port.counters, port.wake_at, port.timeout_at, port.before_loss, port.losses, port.reported_bytes,
            port.headers_until, port.down);
  for (Queue& queue : queues_) archive(queue.packets, queue.bytes, queue.held, queue.paused);
  for (Headroom& headroom : headrooms_) archive(headroom.used, headroom.pausing);
  for (Rota& rota : rotas_) archive(rota);
  archive(banked_, starts_, open_flows_);
}

}  // namespace cnuas::predict
