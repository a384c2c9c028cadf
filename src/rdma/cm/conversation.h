// What connections and service lookups share: a number, a peer, and a message that is resent until answered.
#pragma once

#include <memory>

#include "base/scheduler.h"
#include "rdma/cm/event.h"
#include "rdma/cm/message.h"
#include "rdma/cm/path.h"

namespace cnuas::rdma::cm {

class Agent;

// Linux's patience: about four seconds for each of sixteen tries.
inline constexpr std::uint8_t kResponseTime = 20;
inline constexpr std::uint8_t kMaxResends = 15;

// Its agent owns it, so that it can finish its goodbyes after its user has let go.
class Conversation {
 public:
  struct Release {
    void operator()(Conversation* conversation) const { conversation->release(); }
  };

  virtual ~Conversation() = default;

  void set_handler(EventHandler handler) { handler_ = std::move(handler); }
  // These answer the peer's request. Both throw VerbError if there is none to answer.
  virtual void accept(const Terms& terms) = 0;
  virtual void reject(RejectReason reason, Bytes private_data) = 0;
  virtual bool can_reject() const = 0;
  // Drops the request without a word, so that the peer asks again later.
  virtual void ignore() = 0;

  // From the agent, which has matched the message to this conversation.
  virtual void receive(const Message& message) = 0;

 protected:
  Conversation(Agent& agent, std::uint32_t id);

  // The user has let go. This must lead to end(), now or later.
  virtual void wind_up() = 0;
  virtual void on_no_answer() = 0;

  void report(Event event) const;
  void aim_along(const Path& path, const MacAddress& peer_mac);
  void aim_back_at(const ManagementPacket& request);
  void send(const Message& message);
  void send_again() const;
  void send_until_answered(const Message& message);
  void stop_resending() { timer_.cancel(); }
  void wait_longer(Duration span) { timer_.arm_after(span); }

  // Nothing more will be said. For `linger` the conversation stays, to answer duplicates; then `last` is
  // reported, and the conversation goes as soon as its user has let go.
  void end(Duration linger, std::optional<EventKind> last = std::nullopt);

  Agent& agent_;
  const std::uint32_t id_;
  std::uint64_t transaction_ = 0;
  Duration patience_ = duration_of(kResponseTime);
  std::uint8_t max_resends_ = kMaxResends;

 private:
  enum class Phase { kTalking, kLingering, kOver };

  void release();
  void on_timer();

  EventHandler handler_;
  ManagementPacket last_sent_;
  Timer timer_;
  int resends_left_ = 0;
  Phase phase_ = Phase::kTalking;
  std::optional<EventKind> last_event_;
  bool released_ = false;
};

// Dropping this refuses a request, withdraws one or disconnects, as the state calls for.
template <typename Kind>
using Held = std::unique_ptr<Kind, Conversation::Release>;

}  // namespace cnuas::rdma::cm
