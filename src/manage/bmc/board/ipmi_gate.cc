#include "manage/bmc/board/ipmi_gate.h"

#include <algorithm>
#include <optional>

namespace cnuas::manage::bmc {
namespace {

// Twice as many as a BMC can have.
constexpr std::size_t kMostSessions = 128;

// The RMCP header's last byte, and the one after it.
constexpr std::size_t kClassAt = 3, kFormatAt = 4;
constexpr std::uint8_t kAsfClass = 6, kIpmiClass = 7;
constexpr std::uint8_t kNoAuthentication = 0, kRmcpPlus = 6;

// Payload types (table 13-16), and the flags beside them.
constexpr std::uint8_t kMessage = 0x00, kSerialOverLan = 0x01;
constexpr std::uint8_t kOpenRequest = 0x10, kOpenResponse = 0x11;
constexpr std::uint8_t kRakp1 = 0x12, kRakp2 = 0x13, kRakp3 = 0x14, kRakp4 = 0x15;
constexpr std::uint8_t kTypeMask = 0x3F, kSigned = 0x40;
constexpr std::uint8_t kNoCipherSuiteMatches = 0x11;

std::uint32_t id_at(Bytes bytes, std::size_t at) {
  return bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | std::uint32_t{bytes[at + 3]} << 24;
}

struct Packet {
  std::uint8_t type = 0;  // with its flags
  std::uint32_t session = 0;
  Bytes payload;
};

// Table 13-8. IPMI 1.5's format is taken only without authentication, which is how clients say hello.
std::optional<Packet> parse(Bytes datagram) {
  if (datagram.size() <= kFormatAt || datagram[kClassAt] != kIpmiClass) return std::nullopt;
  const bool is_plus = datagram[kFormatAt] == kRmcpPlus;
  const std::size_t header = is_plus ? 16 : 14;
  if (datagram.size() < header || (!is_plus && datagram[kFormatAt] != kNoAuthentication)) return std::nullopt;
  const std::size_t length = is_plus ? datagram[14] | datagram[15] << 8 : datagram[13];
  if (length > datagram.size() - header) return std::nullopt;
  return Packet{is_plus ? datagram[5] : kMessage, id_at(datagram, is_plus ? 6 : 9),
                datagram.subspan(header, length)};
}

bool is_presence_ping(Bytes datagram) {
  return datagram.size() == 12 && datagram[kClassAt] == kAsfClass && datagram[kFormatAt] == 0 &&
         datagram[8] == 0x80 && id_at(datagram, 4) == 0xBE11'0000;
}

// Get Channel Authentication Capabilities and Get Channel Cipher Suites, which come before any session.
bool asks_how_to_log_in(Bytes message) {
  constexpr std::uint8_t kApplication = 6;
  return message.size() >= 9 && message[1] >> 2 == kApplication && (message[5] == 0x38 || message[5] == 0x54);
}

// Table 13-9. An algorithm of 0 is "none", and an empty record leaves the choice to the BMC.
bool offers_to_sign(Bytes request) {
  const auto is_chosen = [&](std::size_t record) {
    return request[record + 3] == 0 || (request[record + 4] & kTypeMask) != 0;
  };
  return is_chosen(8) && is_chosen(16);
}

std::vector<std::uint8_t> refuse_to_open(Bytes request) {
  return {6,          0,
          0xFF,       kIpmiClass,
          kRmcpPlus,  kOpenResponse,  //
          0,          0,
          0,          0,
          0,          0,
          0,          0,
          8,          0,  // outside any session, and 8 bytes long
          request[0], kNoCipherSuiteMatches,
          0,          0,
          request[4], request[5],
          request[6], request[7]};
}

}  // namespace

IpmiGate::Sessions::iterator IpmiGate::find(Sessions& sessions, Client client, std::uint32_t Session::*which,
                                            std::uint32_t id) {
  return std::find_if(sessions.begin(), sessions.end(), [&](const Session& session) {
    return session.client == client && session.*which == id;
  });
}

IpmiGate::Verdict IpmiGate::judge_request(Client client, Bytes datagram) {
  const std::optional<Packet> packet = parse(datagram);
  if (!packet) return {is_presence_ping(datagram)};
  const auto& [type, session, payload] = *packet;
  if (session != 0) {
    return {(type & kSigned) != 0 && (type & kTypeMask) <= kSerialOverLan &&
            admits_to_session(client, session)};
  }
  if (type == kMessage) return {asks_how_to_log_in(payload)};
  if (type == kOpenRequest && payload.size() >= 32)
    return offers_to_sign(payload) ? Verdict{true} : Verdict{false, refuse_to_open(payload)};
  return {admits_step(client, type, payload)};
}

bool IpmiGate::admits_to_session(Client client, std::uint32_t bmc_id) {
  const auto session = find(open_, client, &Session::bmc_id, bmc_id);
  if (session == open_.end()) return false;
  open_.splice(open_.begin(), open_, session);
  return true;
}

// Tables 13-11 and 13-13.
bool IpmiGate::admits_step(Client client, std::uint8_t type, Bytes payload) {
  constexpr std::size_t kNameAt = 28, kShortestProof = 24;
  if (payload.size() < 8) return false;
  const std::uint32_t bmc_id = id_at(payload, 4);
  const auto session = find(opening_, client, &Session::bmc_id, bmc_id);
  // A client that has waited too long for message 4 sends message 3 again.
  if (session == opening_.end()) return type == kRakp3 && admits_to_session(client, bmc_id);
  if (type == kRakp3) return session->challenged && payload.size() >= kShortestProof;
  // The user without a name has no password either.
  const bool names_user =
      type == kRakp1 && payload.size() > kNameAt && payload[kNameAt - 1] != 0 && payload[kNameAt] != 0;
  session->named |= names_user;
  return names_user;
}

// Tables 13-10, 13-12 and 13-14. Each has a status, and then the client's number for the session.
void IpmiGate::note_reply(Client client, Bytes datagram) {
  const std::optional<Packet> packet = parse(datagram);
  if (!packet || packet->payload.size() < 8) return;
  const auto& [type, unused, payload] = *packet;
  if (type != kOpenResponse && type != kRakp2 && type != kRakp4) return;
  const bool agreed = payload[1] == 0;
  const std::uint32_t client_id = id_at(payload, 4);
  if (const auto session = find(opening_, client, &Session::client_id, client_id);
      session != opening_.end()) {
    if (agreed && type == kRakp2) {
      session->challenged = session->named;
    } else if (agreed && type == kRakp4 && session->challenged) {
      open_.splice(open_.begin(), opening_, session);
    } else {
      opening_.erase(session);
    }
  }
  if (agreed && type == kOpenResponse && payload.size() >= 36) {
    // A BMC that has restarted gives out the same numbers again.
    const std::uint32_t bmc_id = id_at(payload, 8);
    for (Sessions* sessions : {&opening_, &open_})
      sessions->remove_if([&](const Session& old) { return old.bmc_id == bmc_id; });
    if (payload[16] != 0 && payload[24] != 0) opening_.push_front({client, client_id, bmc_id});
  }
  for (Sessions* sessions : {&opening_, &open_}) {
    if (sessions->size() > kMostSessions) sessions->pop_back();
  }
}

}  // namespace cnuas::manage::bmc
