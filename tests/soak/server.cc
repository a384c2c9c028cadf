#include <map>
#include <system_error>

#include "connection.h"

namespace soak {
namespace {

class Server {
 public:
  [[noreturn]] void run() {
    channel_.listen(connections_check::generic(connections_check::address_of_host("0.0.0.0", kPort)));
    report("ready", "");
    for (;;) {
      if (const std::optional<ibv_wc> completion = completions_.next(channel_)) {
        on_completion(*completion);
      } else {
        on_event(channel_.next());
      }
    }
  }

 private:
  void on_event(const Event& event) {
    if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) return accept(event);
    // Every other event is the end of its connection, one way or another.
    if (event.event != RDMA_CM_EVENT_ESTABLISHED)
      connections_.erase(reinterpret_cast<std::uint64_t>(event.id->context));
  }

  void accept(const Event& request) {
    try {
      connections_check::make_qp(request.id, completions_.queue(request.id->verbs));
    } catch (const std::system_error& error) {
      // The client has gone already. On Linux too, a request that is withdrawn has no attributes to give.
      if (error.code() != std::errc::invalid_argument) throw;
      return connections_check::destroy(request.id);
    }
    std::uint32_t longest = 0;
    request.private_data.copy(reinterpret_cast<char*>(&longest), sizeof longest);
    const std::uint64_t number = ++last_number_;
    request.id->context = reinterpret_cast<void*>(number);
    Connection& connection = connections_.try_emplace(number, request.id, number, longest).first->second;
    connection.post_receive();
    const Window window = connection.window();
    rdma_conn_param terms{.private_data = &window,
                          .private_data_len = sizeof window,
                          .responder_resources = 1,
                          .initiator_depth = 1};
    // Or it may go now.
    if (rdma_accept(request.id, &terms) != 0) connections_.erase(number);
  }

  void on_completion(const ibv_wc& completion) {
    const auto found = connections_.find(completion.wr_id);
    if (found == connections_.end()) return;
    if (completion.status != IBV_WC_SUCCESS) {
      connections_.erase(found);
    } else if (completion.opcode == IBV_WC_RECV) {
      answer(found->second, completion.byte_len);
    }
  }

  static void answer(Connection& connection, std::uint32_t received) {
    const Order order = connection.take_order();
    if (received != sizeof order + order.sent.size) report_wrong("a receive has the wrong length");
    connection.take("send", Connection::kInbox, order.sent);
    connection.take("write", Connection::kLanding, order.written);
    connection.lay_out(Connection::kSource, order.to_read);
    connection.post_receive();
    connection.send(order, 0);
    // The client is about to READ it.
    if (order.to_read.key % 4 == 0) connection.move_memory();
    report_progress(std::size_t{order.sent.size} + order.written.size);
  }

  Channel channel_;
  Completions completions_;
  std::map<std::uint64_t, Connection> connections_;
  std::uint64_t last_number_ = 0;
};

}  // namespace

void serve() { Server().run(); }

}  // namespace soak
