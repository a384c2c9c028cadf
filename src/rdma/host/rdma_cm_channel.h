// An event channel of rdma_cm: the identifiers that a program has made on it, and their queue of events.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "rdma/host/rdma_cm_abi.h"
#include "rdma/host/ready_signal.h"

namespace cnuas::rdma::host::ucma {

class Channel;

// The channels of one blade share their numbering, so that an identifier can move from one to another.
struct Registry {
  static constexpr std::size_t kMaxNumbers = 1 << 18;

  explicit Registry(cm::Manager& blade_manager) : manager(blade_manager) {}

  cm::Manager& manager;
  std::unordered_map<std::uint32_t, Channel*> channel_of;  // identifiers and memberships
  std::uint32_t last_number = 0;
  std::uint64_t last_event = 0;
};

// Each function throws VerbError for a number that is not this channel's. Those that remove something give
// the count of its events that the program has read, for which librdmacm then awaits acknowledgement.
class Channel {
 public:
  explicit Channel(std::shared_ptr<Registry> registry) : registry_(std::move(registry)) {}
  Channel(const Channel&) = delete;
  ~Channel();

  int descriptor_for_program() const { return ready_.descriptor_for_program(); }

  // `tag` is the program's own name for the thing, which comes back in its events.
  std::uint32_t create(cm::PortSpace space, ibv_qp_type qp_type, std::uint64_t tag);
  cm::Identifier& identifier(std::uint32_t number) { return *context(number).identifier; }
  void set_tag(std::uint32_t number, std::uint64_t tag) { context(number).tag = tag; }
  void listen(std::uint32_t number, std::uint32_t backlog);
  std::uint32_t destroy(std::uint32_t number);
  std::uint32_t take_over(std::uint32_t number);

  std::uint32_t join(std::uint32_t number, const cm::Endpoint& group, bool send_only, std::uint64_t tag);
  std::uint32_t leave(std::uint32_t membership);

  std::optional<rdma_ucm_event_resp> next_event();

 private:
  struct Context;

  struct Pending {
    Context* context = nullptr;
    std::uint32_t about = 0;  // the identifier's own number, a new identifier's or a membership's
    cm::Event event;
  };
  // By order of arrival.
  using Queue = std::map<std::uint64_t, Pending>;

  struct Membership {
    std::uint64_t tag = 0;
    std::uint32_t events_read = 0;
    Subscription subscription;
  };

  struct Context {
    Channel* channel = nullptr;
    std::uint32_t number = 0;
    std::uint64_t tag = 0;  // 0 until the program accepts a request
    std::uint32_t events_read = 0;
    std::uint32_t backlog_left = 0;
    std::deque<std::uint64_t> pending;
    std::unique_ptr<cm::Identifier> identifier;
    std::map<std::uint32_t, Membership> memberships;
  };

  Context& context(std::uint32_t number);
  Context& add(std::unique_ptr<cm::Identifier> identifier, std::uint64_t tag);
  std::uint32_t new_number();
  void post(Context& context, std::uint32_t about, cm::Event event);
  void move_here(Channel& from, std::uint32_t number);

  std::shared_ptr<Registry> registry_;
  std::map<std::uint32_t, Context> contexts_;
  std::map<std::uint32_t, Context*> member_of_;
  Queue queue_;
  ReadySignal ready_;
};

}  // namespace cnuas::rdma::host::ucma
