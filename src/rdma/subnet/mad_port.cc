#include "rdma/subnet/mad_port.h"

#include "rdma/nic/verb_error.h"

namespace cnuas::rdma::subnet {
namespace {

using namespace std::chrono_literals;

// For a transfer whose sender expects no response, and so named no timeout.
constexpr Patience kTransferPatience{250ms, 3};
// How long a transfer may pause. A finished one is remembered as long, to acknowledge it again.
constexpr Duration kIncomingLifetime = 2s;
// These bound the memory that one program, or one peer, can tie up.
constexpr std::size_t kMaxOutgoing = 65536;
constexpr std::size_t kMaxIncoming = 4096;

std::uint32_t oui_of(const Mad& mad) {
  return load_big_endian<std::uint32_t, 3>(&mad[sizeof(RmppPrefix) + 1]);
}

bool serves(const AgentSpec& spec, MadClass management_class, std::uint8_t version, std::uint32_t oui) {
  return spec.management_class == management_class && spec.class_version == version &&
         (!has_oui(management_class) || spec.oui == oui);
}

}  // namespace

struct MadPort::Outgoing {
  Outgoing(Scheduler& scheduler, std::function<void()> on_expiry) : timer(scheduler, std::move(on_expiry)) {}

  Timer timer;
  MadAgent* agent = nullptr;
  MadAddress peer;
  Mad mad{};  // of a transfer, only the start
  std::optional<RmppSender> transfer;
  bool expects_response = false;
  Patience patience;
  std::uint32_t retries_left = 0;
};

struct MadPort::Incoming {
  Incoming(Scheduler& scheduler, std::function<void()> on_expiry) : timer(scheduler, std::move(on_expiry)) {}

  Timer timer;
  RmppReceiver transfer;
  bool complete = false;
};

MadAgent::MadAgent(MadPort& port, AgentSpec spec) : port_(port), spec_(std::move(spec)) {
  for (const auto& [number, other] : port.agents_) {
    if (serves(other->spec_, spec_.management_class, spec_.class_version, spec_.oui) &&
        (other->spec_.methods & spec_.methods).any()) {
      throw VerbError(EINVAL, "another agent on this port serves management class {:#x} already",
                      static_cast<int>(spec_.management_class));
    }
  }
  number_ = ++port.last_agent_;
  port.agents_[number_] = this;
}

MadAgent::~MadAgent() {
  port_.agents_.erase(number_);
  std::erase_if(port_.outgoing_, [this](const auto& item) { return item.second->agent == this; });
}

void MadAgent::send(MadMessage message, Patience patience) {
  port_.send(*this, std::move(message), patience);
}

MadPort::MadPort(Scheduler& scheduler, Transmit transmit)
    : scheduler_(scheduler), transmit_(std::move(transmit)) {}

MadPort::~MadPort() = default;

MadPort::Key MadPort::key_of(const MadHeader& header, bool response, Lid peer) {
  return {header.transaction, header.management_class, response, peer};
}

void MadPort::send(MadAgent& agent, MadMessage message, Patience patience) {
  auto header = read_as<MadHeader>(message.bytes);
  const bool as_transfer = agent.spec_.rmpp == AgentSpec::Rmpp::kByPort && is_rmpp(message.bytes);
  if (message.bytes.size() < data_offset_of(header.management_class) ||
      message.bytes.size() > (as_transfer ? kMaxRmppMessage : kMadSize)) {
    throw VerbError(EINVAL, "a management message of this kind cannot be {} bytes long",
                    message.bytes.size());
  }
  const bool response = is_response(header.method);
  if (!response) {
    header.transaction = std::uint64_t{agent.number_} << 32 | (header.transaction & 0xFFFF'FFFF);
    write_over(message.bytes, header);
  }
  const bool expects_response = !response && patience.timeout > Duration::zero();
  const auto mad = read_as<Mad>(message.bytes);
  const auto refuse_route = [] { throw VerbError(EINVAL, "the directed route does not leave by this port"); };
  if (!as_transfer && !expects_response) {
    if (!transmit_(message.peer, mad)) refuse_route();
    return;
  }

  const Key key = key_of(header, response, response ? message.peer.lid : Lid::kNone);
  if (outgoing_.contains(key) && agent.spec_.rmpp != AgentSpec::Rmpp::kByAgent) {
    throw VerbError(EINVAL, "transaction {:#x} is under way already", std::uint64_t{header.transaction});
  }
  if (outgoing_.size() >= kMaxOutgoing)
    throw VerbError(ENOMEM, "{} transactions are under way", kMaxOutgoing);
  auto outgoing = std::make_unique<Outgoing>(scheduler_, [this, key] { expire(key); });
  outgoing->agent = &agent;
  outgoing->peer = message.peer;
  outgoing->mad = mad;
  if (as_transfer) outgoing->transfer.emplace(std::move(message.bytes));
  outgoing->expects_response = expects_response;
  outgoing->patience = expects_response ? patience : kTransferPatience;
  outgoing->retries_left = outgoing->patience.retries;
  if (!send_or_repeat(*outgoing)) refuse_route();
  outgoing_[key] = std::move(outgoing);
  // Programs reuse transaction ids, and the response to this request is no repeat of an earlier one.
  if (expects_response) incoming_.erase(key_of(header, true, message.peer.lid));
}

bool MadPort::send_or_repeat(Outgoing& outgoing) {
  outgoing.timer.arm_after(outgoing.patience.timeout);
  if (!outgoing.transfer) return transmit_(outgoing.peer, outgoing.mad);
  for (const Mad& segment : outgoing.transfer->take_segments()) transmit_(outgoing.peer, segment);
  return true;
}

void MadPort::expire(Key key) {
  const auto found = outgoing_.find(key);
  Outgoing& outgoing = *found->second;
  if (outgoing.retries_left > 0) {
    --outgoing.retries_left;
    if (outgoing.transfer) outgoing.transfer->go_back();
    send_or_repeat(outgoing);
    return;
  }
  const auto finished = outgoing_.extract(found);
  const AgentSpec& spec = outgoing.agent->spec_;
  if (outgoing.expects_response && spec.on_timeout)
    spec.on_timeout(outgoing.peer, read_as<MadHeader>(outgoing.mad));
}

MadAgent* MadPort::agent_for(const Mad& mad) const {
  const auto header = read_as<MadHeader>(mad);
  if (is_response(header.method)) {
    const auto found = agents_.find(static_cast<std::uint32_t>(header.transaction >> 32));
    return found == agents_.end() ? nullptr : found->second;
  }
  for (const auto& [number, agent] : agents_) {
    if (serves(agent->spec_, header.management_class, header.class_version, oui_of(mad)) &&
        agent->spec_.methods[static_cast<std::size_t>(header.method)]) {
      return agent;
    }
  }
  return nullptr;
}

bool MadPort::receive(const MadAddress& from, const Mad& mad) {
  const auto prefix = read_as<RmppPrefix>(mad);
  const bool is_control = is_rmpp(mad) && prefix.rmpp.type != RmppHeader::Type::kData;
  if (is_control && receive_control(from, prefix)) return true;
  MadAgent* agent = agent_for(mad);
  if (agent == nullptr) return false;
  if (is_rmpp(mad) && agent->spec_.rmpp == AgentSpec::Rmpp::kByPort) {
    return is_control || receive_segment(*agent, from, mad);
  }
  return deliver(*agent, {from, {mad.begin(), mad.end()}});
}

// What answers a transfer has its method with the response bit turned round.
bool MadPort::receive_control(const MadAddress& from, const RmppPrefix& control) {
  const bool ours_is_response = !is_response(control.header.method);
  const auto found =
      outgoing_.find(key_of(control.header, ours_is_response, ours_is_response ? from.lid : Lid::kNone));
  if (found == outgoing_.end() || !found->second->transfer) return false;
  Outgoing& outgoing = *found->second;
  const RmppSender::Progress progress = outgoing.transfer->receive(control.rmpp);
  if (progress == RmppSender::Progress::kSome) {
    outgoing.retries_left = outgoing.patience.retries;
    send_or_repeat(outgoing);
  } else if (progress == RmppSender::Progress::kBroken) {
    outgoing.retries_left = 0;
    outgoing.timer.arm_at_once();
  } else if (progress == RmppSender::Progress::kDone && !outgoing.expects_response) {
    outgoing_.erase(found);
  }
  return true;
}

bool MadPort::receive_segment(MadAgent& agent, const MadAddress& from, const Mad& segment) {
  const auto header = read_as<MadHeader>(segment);
  const Key key = key_of(header, is_response(header.method), from.lid);
  if (!incoming_.contains(key)) {
    if (incoming_.size() >= kMaxIncoming)
      std::erase_if(incoming_, [](const auto& item) { return item.second->complete; });
    if (incoming_.size() >= kMaxIncoming) return false;
    incoming_[key] = std::make_unique<Incoming>(scheduler_, [this, key] { incoming_.erase(Key(key)); });
  }
  Incoming& incoming = *incoming_[key];
  incoming.timer.arm_after(kIncomingLifetime);
  const RmppReceiver::Verdict verdict = incoming.transfer.receive(segment);
  if (verdict != RmppReceiver::Verdict::kWait) transmit_(from, incoming.transfer.reply(segment, verdict));
  if (verdict == RmppReceiver::Verdict::kAbort) {
    incoming_.erase(key);
  } else if (verdict == RmppReceiver::Verdict::kComplete) {
    incoming.complete = true;
    deliver(agent, {from, incoming.transfer.take_message()});
  }
  return true;
}

bool MadPort::deliver(MadAgent& agent, MadMessage message) {
  const auto header = read_as<MadHeader>(message.bytes);
  if (is_response(header.method)) {
    const bool awaited = outgoing_.erase(key_of(header, false, Lid::kNone)) > 0;
    if (!awaited && !(agent.spec_.rmpp == AgentSpec::Rmpp::kByAgent && is_rmpp(message.bytes))) return false;
  }
  agent.spec_.on_message(std::move(message));
  return true;
}

}  // namespace cnuas::rdma::subnet
