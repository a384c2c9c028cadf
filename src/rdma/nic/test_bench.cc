#include "rdma/nic/test_bench.h"

#include <algorithm>

namespace cnuas::rdma::test {
namespace {

template <typename Copy>
std::uint64_t copy_mapped(Memory& memory, std::span<const Extent> extents, std::span<const iovec> locals,
                          Copy copy) {
  std::uint64_t copied = 0;
  auto local = locals.begin();
  std::size_t used = 0;
  for (Extent rest : extents) {
    while (rest.length != 0) {
      if (rest.address >= memory.unmapped_from) return copied;
      const std::size_t size =
          std::min({rest.length, local->iov_len - used, memory.unmapped_from - rest.address});
      EXPECT_LE(rest.address + size, memory.bytes.size());
      copy(&memory.bytes[rest.address], static_cast<std::uint8_t*>(local->iov_base) + used, size);
      rest = {rest.address + size, rest.length - size};
      copied += size;
      if ((used += size) == local->iov_len) {
        ++local;
        used = 0;
      }
    }
  }
  return copied;
}

template <typename Request>
bool take_front(std::deque<Request>& posted, Request& request) {
  if (posted.empty()) return false;
  request = std::move(posted.front());
  posted.pop_front();
  return true;
}

NicConfig config_of(std::uint8_t number, const Options& options) {
  return {.link_layer = options.link_layer, .mac = {{2, 0, 0, 0, 0, number}}, .ipv4 = 0x7F2A'0000U + number};
}

std::optional<std::string> summary_of(Bytes frame, LinkLayer link_layer) {
  Packet packet;
  if (parse(frame, link_layer, packet) != ParseResult::kOk) return std::nullopt;
  return test::summary_of(packet);
}

}  // namespace

std::uint64_t Memory::read(std::span<const Extent> from, std::span<const iovec> to) {
  return copy_mapped(*this, from, to,
                     [](auto* own, auto* local, std::size_t size) { std::memcpy(local, own, size); });
}

std::uint64_t Memory::write(std::span<const Extent> to, std::span<const iovec> from) {
  return copy_mapped(*this, to, from,
                     [](auto* own, auto* local, std::size_t size) { std::memcpy(own, local, size); });
}

std::vector<std::uint8_t> Memory::at(std::uint64_t address, std::size_t length) const {
  return {bytes.data() + address, bytes.data() + address + length};
}

std::uint64_t Memory::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  std::memcpy(&word, &bytes[address], sizeof word);
  return word;
}

bool Sends::fetch(SendRequest& request) { return take_front(posted, request); }
bool Receives::fetch(ReceiveRequest& request) { return take_front(posted, request); }

bool Completions::push(const ibv_wc& completion) {
  if (entries.size() == capacity) return false;
  entries.push_back(completion);
  return true;
}

std::vector<ibv_wc_status> Completions::statuses() const {
  std::vector<ibv_wc_status> all(entries.size());
  std::ranges::transform(entries, all.begin(), &ibv_wc::status);
  return all;
}

Node::Node(Scheduler& scheduler, std::uint8_t number, const Options& options)
    : own_nic(std::in_place, scheduler, config_of(number, options)), nic(*own_nic) {
  make_queues(options);
}

Node::Node(Nic& adapter, const Options& options) : nic(adapter) { make_queues(options); }

void Node::make_queues(const Options& options) {
  pd = nic.allocate_pd();
  RandomStream random(options.seed * 2 + nic.config().mac.bytes[5]);
  memory->bytes.resize(options.memory_size);
  for (std::size_t i = 0; i < options.memory_size; i += 8)
    store_big_endian<8>(&memory->bytes[i], random.next());
  key = register_region(0, options.memory_size, kAllRights);

  const EventHandler record = [this](ibv_event_type event) { events.push_back(event); };
  send_cq = nic.create_cq({&sent, [this] { ++sent.notifications; }, record});
  receive_cq = nic.create_cq({&received, [this] { ++received.notifications; }, record});
  if (options.shared_receives) srq = nic.create_srq({pd, &receives, record});
  qp = nic.create_qp({.type = options.type,
                      .pd = pd,
                      .send_cq = send_cq,
                      .receive_cq = receive_cq,
                      .send_queue = &sends,
                      .receive_queue = options.shared_receives ? nullptr : &receives,
                      .srq = srq,
                      .on_event = record});
}

ibv_ah_attr Node::address(std::uint8_t gid_index) const {
  ibv_ah_attr address{.dlid = raw(nic.port().settings().lid), .port_num = 1};
  if (nic.port().link_layer() == LinkLayer::kEthernet) {
    address.is_global = 1;
    address.grh.sgid_index = gid_index;
    std::ranges::copy(nic.port().gids()[gid_index].bytes, address.grh.dgid.raw);
  }
  return address;
}

void Node::move_to(ibv_qp_state state) { nic.modify_qp(qp, {.qp_state = state}, IBV_QP_STATE, {}); }

void Node::connect_to(const Node& peer, const Options& options, ibv_qp_state last) {
  ibv_qp_attr attributes{.path_mtu = options.mtu,
                         .qkey = kQKey,
                         .rq_psn = options.first_psn,
                         .sq_psn = options.first_psn,
                         .dest_qp_num = peer.qp,
                         .qp_access_flags = options.qp_rights,
                         .ah_attr = peer.address(options.gid_index),
                         .max_rd_atomic = options.rd_atomic,
                         .max_dest_rd_atomic = options.rd_atomic,
                         .min_rnr_timer = 14,
                         .port_num = 1,
                         .timeout = 14,
                         .retry_cnt = options.retry_count,
                         .rnr_retry = options.rnr_retry};
  attributes.ah_attr.grh.traffic_class = options.traffic_class;
  const auto step = [&](ibv_qp_state state, int all, int datagram, int connected, int reliable) {
    attributes.qp_state = state;
    const int mask = IBV_QP_STATE | all | (options.type == IBV_QPT_UD ? datagram : connected) |
                     (options.type == IBV_QPT_RC ? reliable : 0);
    if (state <= last) nic.modify_qp(qp, attributes, mask, peer.nic.config().mac);
  };
  step(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0);
  step(IBV_QPS_RTR, 0, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  step(IBV_QPS_RTS, IBV_QP_SQ_PSN, 0, 0,
       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  peer_key = peer.key;
  peer_datagram = {nic.create_address_handle(pd, attributes.ah_attr, peer.nic.config().mac), peer.qp, kQKey};
}

// In two extents, so that every test crosses from one to the next somewhere.
std::uint32_t Node::register_region(std::uint64_t address, std::uint64_t length, std::uint32_t rights) {
  const std::uint64_t first = std::min<std::uint64_t>(length, 1500);
  return nic.register_region(
      {pd, rights, address, memory, {{address, first}, {address + first, length - first}}});
}

SendRequest& Node::post(std::uint32_t opcode, std::uint32_t length, std::uint64_t local,
                        std::uint64_t remote) {
  nic.ring_doorbell(qp);
  return sends.posted.emplace_back(SendRequest{.id = next_id++,
                                               .opcode = opcode,
                                               .flags = IBV_SEND_SIGNALED,
                                               .buffers = {{local, length, key}},
                                               .remote_address = remote,
                                               .rkey = peer_key,
                                               .datagram = peer_datagram});
}

ReceiveRequest& Node::post_receive(std::uint32_t length, std::uint64_t address) {
  return receives.posted.emplace_back(ReceiveRequest{.id = next_id++, .buffers = {{address, length, key}}});
}

std::string summary_of(const Packet& packet) {
  std::string text = fmt::format("{} {}", name_of(packet.bth.opcode), packet.bth.psn.raw());
  if (traits_of(packet.bth.opcode).aeth && !packet.aeth.is_ack())
    text += fmt::format(" NAK {:#x}", packet.aeth.syndrome);
  return text;
}

Pair::Pair(const Options& chosen)
    : options(chosen),
      a(scheduler, 1, options),
      b(scheduler, 2, options),
      cable(scheduler, a.nic.port().cable(), b.nic.port().cable(), options.seed) {
  const auto record_from = [this](Node& node, std::vector<std::string>& log) {
    return node.nic.port().cable().taps().add([this, &log](Direction direction, Bytes frame) {
      if (!recording || direction != Direction::kSent) return;
      if (auto summary = summary_of(frame, options.link_layer)) log.push_back(std::move(*summary));
    });
  };
  tap_ = record_from(a, from_a);
  other_tap_ = record_from(b, from_b);
  if (options.link_layer == LinkLayer::kInfiniBand) {
    for (Node* node : {&a, &b}) {
      PortSettings settings = node->nic.port().settings();
      settings.state = IBV_PORT_ACTIVE;
      settings.lid = Lid{node->nic.config().mac.bytes[5]};
      node->nic.port().configure(settings);
    }
  }
  if (options.connect) {
    a.connect_to(b, options);
    b.connect_to(a, options);
  }
}

void Pair::drop(const std::string& summary, int times) {
  to_drop_[summary] = times;
  cable.drop_if(
      [this](Bytes frame) { return to_drop_[summary_of(frame, options.link_layer).value_or("")]-- > 0; });
}

int refusal_of(const std::function<void()>& command) {
  try {
    command();
    return 0;
  } catch (const VerbError& error) {
    return error.code();
  }
}

}  // namespace cnuas::rdma::test
