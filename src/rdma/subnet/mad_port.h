// Shares one port's QP0 and QP1 among agents, as Linux's ib_mad does: it hands requests out by class and
// method, matches responses to requests, repeats what goes unanswered, and speaks RMPP.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "base/scheduler.h"
#include "rdma/subnet/rmpp.h"
#include "rdma/wire/packet.h"

namespace cnuas::rdma::subnet {

// The other party. The address of a request serves for its response.
struct MadAddress {
  Lid lid = Lid::kPermissive;
  std::uint32_t qp = 0;
  std::uint8_t service_level = 0;
  std::uint8_t path_bits = 0;  // which of our own LIDs
  std::uint16_t pkey_index = 0;
  std::uint32_t qkey = kGeneralServicesQKey;
  std::optional<Grh> grh;  // its destination is the other party; its source is not used
};

struct MadMessage {
  MadAddress peer;
  std::vector<std::uint8_t> bytes;  // one MAD, or with RMPP one set of headers and any amount of data
};

struct AgentSpec {
  // The requests that it serves. Responses to its own always reach it.
  MadClass management_class{};
  std::uint8_t class_version = 1;
  std::uint32_t oui = 0;
  std::bitset<128> methods;

  enum class Rmpp { kNone, kByPort, kByAgent } rmpp = Rmpp::kNone;

  // Neither is called from inside send(), and neither may destroy the agent.
  std::function<void(MadMessage)> on_message;
  std::function<void(const MadAddress&, const MadHeader&)> on_timeout;
};

struct Patience {
  Duration timeout{};  // zero if no response is expected
  std::uint32_t retries = 0;
};

class MadPort;

// It must not outlive its port. What it has outstanding is forgotten when it goes.
class MadAgent {
 public:
  // Throws VerbError if another agent serves one of the methods.
  MadAgent(MadPort& port, AgentSpec spec);
  ~MadAgent();
  MadAgent(const MadAgent&) = delete;

  // The high half of a request's transaction id is replaced with the agent's number. Throws VerbError for a
  // wrong length, a transaction that is under way already, or a route that leads nowhere.
  void send(MadMessage message, Patience patience = {});

 private:
  friend class MadPort;

  MadPort& port_;
  AgentSpec spec_;
  std::uint32_t number_ = 0;
};

class MadPort {
 public:
  // False if the MAD cannot be sent.
  using Transmit = std::function<bool(const MadAddress&, const Mad&)>;

  MadPort(Scheduler& scheduler, Transmit transmit);
  ~MadPort();

  // False if nobody wants it.
  bool receive(const MadAddress& from, const Mad& mad);

 private:
  friend class MadAgent;
  struct Outgoing;
  struct Incoming;
  // The transaction id, class, whether it is a response, and the peer's LID where ids are the peer's choice.
  using Key = std::tuple<std::uint64_t, MadClass, bool, Lid>;

  static Key key_of(const MadHeader& header, bool response, Lid peer);
  void send(MadAgent& agent, MadMessage message, Patience patience);
  bool send_or_repeat(Outgoing& outgoing);
  void expire(Key key);
  MadAgent* agent_for(const Mad& mad) const;
  bool receive_control(const MadAddress& from, const RmppPrefix& control);
  bool receive_segment(MadAgent& agent, const MadAddress& from, const Mad& segment);
  bool deliver(MadAgent& agent, MadMessage message);

  Scheduler& scheduler_;
  Transmit transmit_;
  std::uint32_t last_agent_ = 0;
  std::map<std::uint32_t, MadAgent*> agents_;
  std::map<Key, std::unique_ptr<Outgoing>> outgoing_;
  std::map<Key, std::unique_ptr<Incoming>> incoming_;
};

}  // namespace cnuas::rdma::subnet
