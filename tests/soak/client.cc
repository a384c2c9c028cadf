#include <stdexcept>

#include "connection.h"

namespace soak {
namespace {

// With seven retries it bears an outage of a second, so some of the soak's are survived and some are not.
constexpr std::uint8_t kAckTimeout = 15;
constexpr std::uint8_t kRetries = 7;

class Client {
 public:
  Client(Habits habits, RandomStream random) : habits_(habits), random_(random) {}

  void visit(const std::string& server) {
    using namespace connections_check;
    rdma_cm_id* id = channel_.make_id();
    std::uint8_t timeout = kAckTimeout;
    require(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), "rdma_set_option");
    channel_.route(id, nullptr, generic(address_of_host(server.c_str(), kPort)));
    const std::uint32_t longest = 1U << habits_.size_bits;
    make_qp(id, completions_.queue(id->verbs));
    Connection connection(id, 0, longest);
    rdma_conn_param terms{.private_data = &longest,
                          .private_data_len = sizeof longest,
                          .responder_resources = 1,
                          .initiator_depth = 1,
                          .retry_count = kRetries};
    require(rdma_connect(id, &terms), "rdma_connect");
    Window theirs{};
    channel_.expect(RDMA_CM_EVENT_ESTABLISHED)
        .private_data.copy(reinterpret_cast<char*>(&theirs), sizeof theirs);

    for (std::uint64_t rounds = 1 + random_.below(habits_.most_rounds); rounds > 0; --rounds) {
      play_round(connection, theirs);
      pause_for_about(random_, habits_.pause_ms);
    }
    // Otherwise it just goes.
    if (random_.chance(0.8)) {
      require(rdma_disconnect(id), "rdma_disconnect");
      channel_.expect(RDMA_CM_EVENT_DISCONNECTED);
    }
  }

 private:
  Piece any_piece() {
    return {random_.next(), static_cast<std::uint32_t>(random_.below(kMaxOffset)),
            any_size(random_, habits_.size_bits)};
  }

  void play_round(Connection& connection, const Window& theirs) {
    Order order{any_piece(), any_piece(), any_piece()};
    order.sent.offset = sizeof order;
    connection.post_receive();
    if (random_.chance(0.25)) {
      connection.write_from_freed_block(order.written, theirs);
    } else {
      connection.lay_out(Connection::kSource, order.written);
      connection.transfer(IBV_WR_RDMA_WRITE, order.written, theirs);
    }
    connection.lay_out(Connection::kOutbox, order.sent);
    connection.send(order, order.sent.size);
    await_completions(3);
    Order answer = connection.take_order();
    check_bytes("answer", cnuas::mutable_bytes_of(answer), cnuas::bytes_of(order));
    connection.transfer(IBV_WR_RDMA_READ, order.to_read, theirs);
    if (random_.chance(0.25)) connection.move_memory();
    await_completions(1);
    connection.take("read", Connection::kLanding, order.to_read);
    report_progress(order.to_read.size);
  }

  void await_completions(int count) {
    for (; count > 0; --count) {
      const std::optional<ibv_wc> completion = completions_.next(channel_);
      if (!completion) throw std::runtime_error(rdma_event_str(channel_.next().event));
      if (completion->status != IBV_WC_SUCCESS)
        throw std::runtime_error(ibv_wc_status_str(completion->status));
    }
  }

  Habits habits_;
  RandomStream random_;
  Channel channel_;
  Completions completions_;
};

}  // namespace

void call(const std::vector<std::string>& servers, Habits habits, RandomStream random) {
  Client client(habits, RandomStream(random.next()));
  for (;;) client.visit(servers[random.below(servers.size())]);
}

}  // namespace soak
