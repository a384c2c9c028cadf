// Lets through to a BMC only the IPMI datagrams of those who know a password. See the IPMI specification,
// v2.0, chapter 13.
//
// ipmi_sim cannot be left to do this. It accepts cipher suite 0, which has no password, and suites that do
// not sign their messages, under session ids that are easily guessed. So the gate follows each session's
// opening, and lets messages in once the BMC has confirmed the password. The BMC checks their signatures.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "base/bytes.h"

namespace cnuas::manage::bmc {

class IpmiGate {
 public:
  using Client = std::uint64_t;  // its address and port

  struct Verdict {
    bool passes = false;
    std::vector<std::uint8_t> refusal;  // a datagram for the client, if there is one
  };

  Verdict judge_request(Client client, Bytes datagram);
  void note_reply(Client client, Bytes datagram);

 private:
  struct Session {
    Client client = 0;
    std::uint32_t client_id = 0, bmc_id = 0;  // each end has its own number for it
    bool named = false;                       // RAKP message 1 has given a user
    bool challenged = false;                  // and message 2 has accepted that
  };
  using Sessions = std::list<Session>;

  static Sessions::iterator find(Sessions& sessions, Client client, std::uint32_t Session::*which,
                                 std::uint32_t id);
  bool admits_to_session(Client client, std::uint32_t bmc_id);
  bool admits_step(Client client, std::uint8_t type, Bytes payload);

  // The most recently used come first. They are apart so that strangers cannot crowd out the open ones.
  Sessions opening_, open_;
};

}  // namespace cnuas::manage::bmc
