// The life of flows outside the stations: slots, paths, counts and failed links.
#include "predict/network/engine.h"

namespace cnuas::predict {
namespace {

std::uint32_t pair_key(const Message& message) { return message.source << 16 | message.destination; }
std::uint64_t connection_key(const Message& message) {
  return std::uint64_t{pair_key(message)} << 16 | message.connection;
}

// As std::exchange, for what holds a Fifo and so cannot be assigned.
template <typename Item>
Item take(Item& place, Item replacement = {}) {
  Item taken(std::move(place));
  std::destroy_at(&place);
  std::construct_at(&place, std::move(replacement));
  return taken;
}

}  // namespace

FlowId Engine::allocate_flow() {
  if (free_flows_.empty()) {
    table_.flows.emplace_back();
    table_.senders.emplace_back();
    table_.receivers.emplace_back();
    return static_cast<FlowId>(table_.flows.size() - 1);
  }
  const FlowId id = free_flows_.back();
  free_flows_.pop_back();
  return id;
}

void Engine::release(FlowId id) {
  if (--table_.flows[id].holders == 0) free_flows_.push_back(id);
}

// As NCCL does, a message between servers is split evenly over the queue pairs of its connection.
void Engine::launch(Nanos now, const Message& message) {
  const Transport& transport = table_.transports[message.transport];
  const bool may_split =
      settings_.queue_pairs > 1 && topology_.is_gpu(std::max(message.source, message.destination)) &&
      topology_.server_of(message.source) != topology_.server_of(message.destination) && !on_nvlink(message);
  if (!may_split) return launch_flow(now, message, kNoFlow);
  const std::int64_t packets = transport.packets_in(message.bytes);
  const auto parts = static_cast<std::uint8_t>(std::min<std::int64_t>(settings_.queue_pairs, packets));
  const FlowId whole = allocate_flow();
  table_.flows[whole] = {.message = message,
                         .start = now + settings_.send_latency.count(),
                         .parts_unsent = parts,
                         .parts_unacknowledged = parts,
                         .source_port = static_cast<std::uint16_t>(kFirstSourcePort + message.connection),
                         .holders = parts};
  table_.senders[whole] = {};
  const auto bytes_before = [&](int part) {
    return std::min(message.bytes, packets * part / parts * transport.payload_bytes);
  };
  for (int index = 0; index < parts; ++index) {
    Message part = message;
    part.bytes = bytes_before(index + 1) - bytes_before(index);
    part.connection = static_cast<std::uint16_t>(message.connection * settings_.queue_pairs + index);
    if (!message.rate_limit.is_zero())
      part.rate_limit = BitRate::bps(
          std::max<std::int64_t>(1, scale(message.rate_limit.bits_per_second(), part.bytes, message.bytes)));
    launch_flow(now, part, whole);
  }
}

void Engine::launch_flow(Nanos now, const Message& message, FlowId whole) {
  const Transport& transport = table_.transports[message.transport];
  const std::int64_t packets = transport.packets_in(message.bytes);
  CNUAS_CHECK(packets > 0 && packets <= kMaxMessagePackets && message.source != message.destination);
  const FlowId id = allocate_flow();
  const std::uint16_t source_port = settings_.nccl
                                        ? static_cast<std::uint16_t>(kFirstSourcePort + message.connection)
                                        : pairs_[pair_key(message)].next_source_port++;
  table_.flows[id] = {.message = message,
                      .serial = launches_++,
                      .start = now + settings_.send_latency.count(),
                      .whole = whole,
                      .source_port = source_port,
                      .open = true,
                      .holders = static_cast<std::uint8_t>(on_nvlink(message) ? 1 : 2)};
  const std::int64_t sent_after = transport.sent_by_size && whole == kNoFlow
                                      ? transport.packets_until_simai_sees_sent(message.bytes)
                                      : packets;
  Sender& sender = table_.senders[id] = blank_sender_;
  sender.packets = static_cast<std::uint32_t>(packets);
  sender.sent_after = static_cast<std::uint32_t>(sent_after);
  sender.full_bytes = static_cast<std::uint16_t>(transport.packet_bytes());
  sender.last_bytes =
      static_cast<std::uint16_t>(transport.last_payload(message.bytes) + transport.header_bytes);
  sender.transport = message.transport;
  sender.traffic_class = transport.traffic_class;
  sender.rate_limited = !message.rate_limit.is_zero();
  table_.receivers[id] = {.transport = message.transport};
  if (transport.is_extended()) new_extension(id);
  if (!message.rate_limit.is_zero())
    sender.packet_gap = time_to_send(transport.payload_bytes, message.rate_limit);
  find_courses(id);
  connect(id);
  resume_rate(id, now);
  launched_.push(id);
  ++open_flows_;
}

bool Engine::on_nvlink(const Message& message) const {
  return wiring_ && wiring_->on_nvlink(message.source, message.destination);
}

Extension& Engine::new_extension(FlowId id) {
  if (id >= table_.extensions.size()) table_.extensions.resize(id + 1);
  take(table_.extensions[id]);
  return table_.extensions[id];
}

bool Engine::keeps_controllers(FlowId id) const {
  return settings_.nccl && flow(id).data.station != kNoStation &&
         table_.transports[flow(id).message.transport].rate_control != RateControl::kDcqcn;
}

// The network runs ahead of the workload, by a stretch that depends on the shortcuts. So a launch may know
// only of the flows that ended before it.
void Engine::remember_rates(Nanos before) {
  for (; settings_.nccl && given_remembered_ < given_.size() && given_[given_remembered_].time < before;
       ++given_remembered_) {
    const Notice& notice = given_[given_remembered_];
    const Dcqcn& dcqcn = table_.senders[notice.flow].dcqcn;
    if (notice.kind == Notice::Kind::kAcknowledged && dcqcn.has_seen_congestion())
      slowed_connections_[connection_key(flow(notice.flow).message)] = dcqcn;
    if (notice.kind == Notice::Kind::kAcknowledged && keeps_controllers(notice.flow))
      last_controllers_[connection_key(flow(notice.flow).message)] =
          static_cast<const Controllers&>(table_.extensions[notice.flow]);
  }
}

void Engine::resume_rate(FlowId id, Nanos now) {
  remember_rates(now);
  Flow& flow = table_.flows[id];
  if (const auto last = last_controllers_.find(connection_key(flow.message));
      last != last_controllers_.end() && keeps_controllers(id))
    transport::extended::resume(table_.senders[id], table_.extensions[id],
                                table_.transports[flow.message.transport], last->second);
  const auto slowed = slowed_connections_.find(connection_key(flow.message));
  if (slowed == slowed_connections_.end() || flow.data.station == kNoStation) return;
  if (!slowed->second.still_slowed_at(flow.start, table_.transports[flow.message.transport].dcqcn)) {
    slowed_connections_.erase(slowed);
    return;
  }
  table_.senders[id].dcqcn = slowed->second;
  flow.crosses_stations = true;  // its past sets it apart from any flow of an episode
}

void Engine::find_courses(FlowId id) {
  Flow& flow = table_.flows[id];
  if (on_nvlink(flow.message)) return;
  NodePair& pair = pairs_[pair_key(flow.message)];
  Courses courses;
  if (pair.only_courses) {
    courses = *pair.only_courses;
  } else {
    const FlowKey key{flow.message.source, flow.message.destination, flow.source_port, kDataPort};
    const Router::Path there = router_.path(key);
    const Router::Path back = router_.path(key.reversed());
    if (!there.ports.empty()) courses = {course_along(there), course_along(back)};
    const Router::Distance distance = router_.measure(there, settings_.largest_payload());
    courses.bdp = scale(distance.round_trip, distance.bottleneck.bits_per_second(), 8 * kSecond);
    for (const Router::Path* path : {&there, &back}) {
      for (const PortId port : path->ports)
        courses.crosses_stations |= layout_.places[port].station != courses.data.station;
    }
    courses.forks = there.forks || back.forks;
    if (!courses.forks) pair.only_courses = courses;
  }
  flow.data = courses.data;
  flow.acks = courses.acks;
  flow.crosses_stations = courses.crosses_stations;
  flow.forks = courses.forks;
  if (settings_.nccl) table_.senders[id].path_window = std::max<std::int64_t>(1, courses.bdp);
}

Course Engine::course_along(const Router::Path& path) {
  const Layout::Place& first = layout_.places[path.ports.front()];
  std::vector<Hop> ports(path.ports.size() - 1);
  for (std::size_t hop = 0; hop < ports.size(); ++hop) ports[hop] = layout_.places[path.ports[hop + 1]].hop;
  if (const auto route = Route::packed(ports)) return {first.station, first.port, *route};

  ports.push_back(kDeliver);
  const auto [known, added] = long_routes_.try_emplace(ports, Route::at(table_.long_routes.size()));
  if (added) table_.long_routes.insert(table_.long_routes.end(), ports.begin(), ports.end());
  return {first.station, first.port, known->second};
}

// Points a flow's two ends along its courses.
void Engine::connect(FlowId id) {
  Flow& flow = table_.flows[id];
  if (flow.data.station == kNoStation) return;
  Sender& sender = table_.senders[id];
  sender.port = flow.data.port;
  sender.route = flow.data.route;
  table_.receivers[id].port = flow.acks.port;
  table_.receivers[id].route = flow.acks.route;
  sender.acks_due = 0;
  if (flow.forks && settings_.routing != Routing::kEcmp) {
    for (const NodeId gpu : {flow.message.source, flow.message.destination}) fill_forwarding(gpu);
    sender.route = Route::chosen_on_the_way_to(flow.message.destination);
    table_.receivers[id].route = Route::chosen_on_the_way_to(flow.message.source);
    sender.acks_due = sender.packets;
    flow.crosses_stations = true;
  }

  const Link& link = topology_.link_of(layout_.stations[flow.data.station].ports()[flow.data.port].id);
  const DcqcnSettings& dcqcn = table_.transports[sender.transport].dcqcn;
  const bool nvlink = topology_.is_nvlink(link);
  const BitRate line_rate = nvlink ? link.rate : std::min(link.rate, dcqcn.max_rate);
  sender.dcqcn = Dcqcn(line_rate, nvlink ? line_rate : std::min(line_rate, dcqcn.initial_rate));

  const Transport& transport = table_.transports[sender.transport];
  if (!transport.is_extended()) return;
  std::uint32_t switches_both_ways = 0;
  for_each_port(flow, [&](PortId port) {
    switches_both_ways += topology_.is_fabric_switch(topology_.node_of(port)) ? 1 : 0;
  });
  transport::extended::connect(sender, table_.extensions[id], transport, (switches_both_ways + 1) / 2);
  flow.crosses_stations |= keeps_controllers(id);  // an episode would not leave them as the flow does
}

// After the routes have changed, or the flows were restored.
void Engine::reset_forwarding() {
  if (settings_.routing == Routing::kEcmp) return;
  table_.forwarding = {.routing = settings_.routing,
                       .first_switch = topology_.gpus,
                       .destinations = std::vector<Forwarding::Destination>(topology_.gpus)};
  forwarding_rows_.clear();
  for (FlowId id = 0; id < table_.flows.size(); ++id) {
    if (!table_.senders[id].route.is_chosen_on_the_way()) continue;
    for (const NodeId gpu : {flow(id).message.source, flow(id).message.destination}) fill_forwarding(gpu);
  }
}

void Engine::fill_forwarding(NodeId gpu) {
  Forwarding& tables = table_.forwarding;
  Forwarding::Destination& destination = tables.destinations[gpu];
  if (!destination.last_hops.empty()) return;
  for (const PortId port : router_.working_ports(gpu))
    destination.last_hops.push_back({topology_.node_of(far_end(port)), layout_.places[far_end(port)].hop});
  const auto [row, added] = forwarding_rows_.try_emplace(router_.class_of(gpu), tables.choices.size());
  destination.row = row->second;
  for (NodeId node = topology_.gpus; added && node < topology_.nodes(); ++node) {
    std::vector<Hop> hops;
    for (const PortId port : router_.find_next_hops(node, gpu)) hops.push_back(layout_.places[port].hop);
    // Most switches have the same choices as the one before.
    if (hops.size() > tables.hops.size() || !std::equal(hops.rbegin(), hops.rend(), tables.hops.rbegin()))
      tables.hops.insert(tables.hops.end(), hops.begin(), hops.end());
    tables.choices.push_back({static_cast<std::uint32_t>(tables.hops.size() - hops.size()),
                              static_cast<std::uint32_t>(hops.size())});
  }
}

std::vector<PortId> Engine::ports_of(const Flow& flow) const {
  std::vector<PortId> ports;
  for_each_port(flow, [&](PortId port) { ports.push_back(port); });
  return ports;
}

std::vector<PortId> Engine::ports_that_it_may_use(FlowId id) const {
  std::vector<PortId> ports = ports_of(flow(id));
  for (PortId port = 0; table_.senders[id].route.is_chosen_on_the_way() && port < topology_.ports(); ++port) {
    if (layout_.port(port).peer == PortDesign::kRemote) ports.push_back(port);
  }
  return ports;
}

void Engine::count_packets(Traffic& traffic, const Message& message, std::int64_t packets) const {
  traffic.data_packets += packets;
  traffic.payload_bytes +=
      std::min(message.bytes, packets * table_.transports[message.transport].payload_bytes);
  const bool between_gpus = topology_.is_gpu(message.source) && topology_.is_gpu(message.destination);
  if (between_gpus ? topology_.server_of(message.source) != topology_.server_of(message.destination)
                   : topology_.is_fabric_switch(std::max(message.source, message.destination)))
    traffic.fabric_data_packets += packets;
}

Traffic Engine::traffic() const {
  Traffic traffic = traffic_;
  for (FlowId id = 0; id < table_.flows.size(); ++id) {
    if (table_.flows[id].open) count_packets(traffic, table_.flows[id].message, table_.senders[id].furthest);
  }
  return traffic;
}

void Engine::change_link(const LinkFailure& change) {
  const bool up = change.kind == LinkFailure::Kind::kComesBack;
  for (const PortId port : {2 * change.link, 2 * change.link + 1}) {
    const Layout::Place& place = layout_.places[port];
    slots_[place.station].lone.leave_episodes();
    Station& station = layout_.stations[place.station];
    station.set_down(place.port, !up);
  }
  if (nvlink_) nvlink_->set_link(now_, change.link, up);
  if (change.kind == LinkFailure::Kind::kForGood) router_.remove_link(change.link);
}

void Engine::fail_links() {
  settle();
  std::set<std::uint32_t> gone;
  while (next_failure() == now_) {
    const LinkFailure& change = failures_[failures_done_++];
    change_link(change);
    if (change.kind == LinkFailure::Kind::kForGood) gone.insert(change.link);
  }
  if (gone.empty()) return resume_stations();
  for (auto& [key, pair] : pairs_) pair.only_courses.reset();
  reset_forwarding();
  for (std::uint32_t i = 0; i < launched_.size(); ++i) {
    find_courses(launched_[i]);
    connect(launched_[i]);
  }

  std::vector<FlowId> cut;
  for (FlowId id = 0; id < table_.flows.size(); ++id) {
    if (!table_.flows[id].open || table_.senders[id].state != Sender::State::kSending) continue;
    if (std::ranges::any_of(ports_of(flow(id)), [&](PortId port) { return gone.contains(port / 2); }))
      cut.push_back(id);
  }
  // Slot numbers depend on the shortcuts, so they must not decide the order.
  std::sort(cut.begin(), cut.end(), [this](FlowId a, FlowId b) { return flow(a).serial < flow(b).serial; });
  for (const FlowId id : cut) layout_.stations[flow(id).data.station].abandon_flow(id);
  resume_stations();
  for (const FlowId id : cut) restart_on_new_path(id);
}

// The new path may start and end in other stations, so the rest of the flow gets a slot of its own.
// The old slot stays behind to absorb the packets that are still on the old path.
void Engine::restart_on_new_path(FlowId id) {
  const FlowId rest = allocate_flow();
  Flow& flow = table_.flows[rest] = table_.flows[id];
  Sender& sender = table_.senders[rest] = table_.senders[id];
  table_.receivers[rest] = table_.receivers[id];
  if (table_.transports[sender.transport].is_extended()) {
    SendLog log = take(table_.extensions[id].log);
    take(new_extension(rest).log, std::move(log));
  }
  table_.flows[id].open = false;
  table_.receivers[id].expected = std::numeric_limits<std::uint32_t>::max();

  sender.state = Sender::State::kWaiting;
  sender.next = sender.acked;
  sender.deadline = kNoTime;
  sender.held_back = false;
  find_courses(rest);
  connect(rest);
  if (flow.data.station == kNoStation) return;
  // Its past sets it apart from any flow of an episode, so it bypasses the lone station's inbox.
  join_stations_of(rest, now_);
  layout_.stations[flow.data.station].add_flow(rest, now_);
}

// What was wrong with a port's link by that time, if anything. A link that has flapped looks sound
// afterwards.
std::string Engine::describe_fault(PortId port, Nanos before) const {
  std::string fault = layout_.port(port).lossy() ? "loses packets" : "";
  Nanos left = kNoTime;
  for (const LinkFailure& change : failures_) {
    if (change.link != port / 2) continue;
    if (change.kind == LinkFailure::Kind::kComesBack) {
      fault = fmt::format("flaps, and was away for {} from {} on", format_time(change.time.count() - left),
                          format_time(left));
    } else if ((left = change.time.count()) > before) {
      break;
    } else {
      fault = "failed at " + format_time(left);
    }
  }
  return fault;
}

// The end of a sentence about a lost packet. Drops are counted by port, so this is the first on the flow's
// way, but a faulty link comes before a full buffer.
std::string Engine::where_packets_were_lost(FlowId id, Nanos before) const {
  std::string full_buffer;
  for (const PortId port : ports_that_it_may_use(id)) {
    const Layout::Place& far = layout_.places[far_end(port)];
    if (layout_.stations[far.station].total_counters(far.port).drops == 0) continue;
    const std::string to = topology_.node_name(topology_.node_of(far_end(port)));
    if (const std::string fault = describe_fault(port, before); !fault.empty())
      return fmt::format(" (the link from {} to {} {})", topology_.node_name(topology_.node_of(port)), to,
                         fault);
    if (full_buffer.empty())
      full_buffer = fmt::format(" ({} dropped packets because its buffer was full)", to);
  }
  return full_buffer;
}

std::optional<Network::StuckFlow> Engine::oldest_open_flow() const {
  std::optional<FlowId> oldest;
  for (FlowId id = 0; id < table_.flows.size(); ++id) {
    if (flow(id).open && (!oldest || flow(id).serial < flow(*oldest).serial)) oldest = id;
  }
  if (!oldest) return std::nullopt;
  const Flow& stuck = flow(*oldest);
  const Sender& sender = table_.senders[*oldest];
  if (stuck.data.station == kNoStation) {
    return StuckFlow{stuck.message, failures_done_ > 0 ? "no path joins the two since a link failed"
                                                       : "no path joins the two in this topology"};
  }
  const std::string progress =
      fmt::format("{} of its {} packets were acknowledged", sender.acked, sender.packets);
  if (sender.state == Sender::State::kAbandoned) {
    const std::string after = settings_.nccl
                                  ? fmt::format("{} without an answer, which is past NCCL's patience",
                                                format_time(sender.unanswered))
                                  : fmt::format("{} timeouts in a row", sender.timeouts);
    return StuckFlow{
        stuck.message,
        fmt::format("{}, and the sender gave up after {}{}; to wait longer, raise retransmit_timeout_ns{}",
                    progress, after, where_packets_were_lost(*oldest, sender.deadline),
                    settings_.nccl ? fmt::format(" above NCCL's {}", kNcclTimeout) : ""),
        sender.deadline == kNoTime ? 0 : sender.deadline};
  }
  for (const PortId port : ports_that_it_may_use(*oldest)) {
    if (!layout_.stations[layout_.places[port].station].is_paused(layout_.places[port].port)) continue;
    return StuckFlow{stuck.message, fmt::format("{}, and PFC has deadlocked: {} is paused by {}", progress,
                                                topology_.node_name(topology_.node_of(port)),
                                                topology_.node_name(topology_.node_of(far_end(port))))};
  }
  return StuckFlow{
      stuck.message,
      fmt::format("{}, and then one was lost with no timer to send it again{}; set retransmit_timeout_ns",
                  progress, where_packets_were_lost(*oldest, now_))};
}

}  // namespace cnuas::predict
