// A client and a server on one adapter go through the steps of a connection, with stray calls in between.
// They have no queue pairs, so each call is the kernel's to judge. Every event that is due is awaited at
// once.
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "episode.h"

namespace random_calls {
namespace {

constexpr int kPatienceMs = 30'000;

union Address {
  sockaddr any;
  sockaddr_in four;
  sockaddr_in6 six;
};

Address ipv4(const char* text, std::uint16_t port) {
  Address address{.four = {.sin_family = AF_INET, .sin_port = htons(port)}};
  inet_pton(AF_INET, text, &address.four.sin_addr);
  return address;
}

Address ipv6(const ibv_gid& gid, std::uint16_t port) {
  Address address{.six = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
  std::memcpy(&address.six.sin6_addr, gid.raw, sizeof gid.raw);
  return address;
}

// An identifier with a channel of its own, so that no two ends' events can change places.
struct End {
  explicit End(const char* called) : name(called) {}
  End(const End&) = delete;
  ~End() {
    if (id != nullptr) rdma_destroy_id(id);
    rdma_destroy_event_channel(channel);
  }

  const char* name;
  rdma_event_channel* channel = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;
  bool established = false;
};

class Caller {
 public:
  // Each episode has ports of its own: the server's, and the next, on which nobody listens.
  Caller(Episode& episode, const Adapter& adapter)
      : run_(episode),
        adapter_(adapter),
        port_(static_cast<std::uint16_t>(10'000 + episode.number() % 10'000 * 2)) {}

  void run() {
    run_.say("rdma_create_id");
    const auto space = run_.usually<int>(
        run_.any<int>({{"TCP", RDMA_PS_TCP}, {"TCP", RDMA_PS_TCP}, {"IB", RDMA_PS_IB}, {"UDP", RDMA_PS_UDP}}),
        {{"but-space-1", 1}, {"but-IPOIB", RDMA_PS_IPOIB}});
    if (!run_.gave_errno(create(server_, space) | create(client_, space))) return;
    const Step steps[] = {{&Caller::bind, server_},
                          {&Caller::listen, server_},
                          {&Caller::resolve_address, client_},
                          {&Caller::resolve_route, client_},
                          {&Caller::connect, client_},
                          {&Caller::accept, child_},
                          {&Caller::establish, client_},
                          {&Caller::disconnect, client_},
                          {&Caller::disconnect, child_}};
    for (const Step& step : steps) {
      while (!is_over_ && run_.one_in(2)) call_at_random();
      if (!is_over_ && step.end.id != nullptr) (this->*step.call)(step.end);
    }
  }

 private:
  struct Step {
    void (Caller::*call)(End&);
    End& end;
  };

  static int create(End& end, int space) {
    return rdma_create_id(end.channel, &end.id, nullptr, static_cast<rdma_port_space>(space));
  }

  void call_at_random() {
    constexpr std::array kCalls{&Caller::bind,          &Caller::listen,      &Caller::resolve_address,
                                &Caller::resolve_route, &Caller::connect,     &Caller::accept,
                                &Caller::establish,     &Caller::reject,      &Caller::notify,
                                &Caller::disconnect,    &Caller::set_option,  &Caller::set_option,
                                &Caller::describe_qp,   &Caller::describe_qp, &Caller::join};
    const std::array ends{&server_, &client_, &child_};
    End& end = *ends[run_.below(child_.id != nullptr ? 3 : 2)];
    (this->*kCalls[run_.below(kCalls.size())])(end);
  }

  void begin(const char* function, const End& end) { run_.say(std::string(function) + " " + end.name); }
  bool is_datagram() const { return client_.id->qp_type == IBV_QPT_UD; }

  Address own(std::uint16_t port) const {
    Address address = ipv4("0.0.0.0", port);
    std::memcpy(&address.four.sin_addr, &adapter_.ipv4.raw[12], sizeof address.four.sin_addr);
    return address;
  }

  // From whichever of the two has one first.
  std::optional<rdma_cm_event_type> await(End& one, End& other) {
    std::array<pollfd, 2> channels{{{one.channel->fd, POLLIN, 0}, {other.channel->fd, POLLIN, 0}}};
    rdma_cm_event* event = nullptr;
    const bool came = poll(channels.data(), channels.size(), kPatienceMs) > 0;
    End& end = channels[0].revents != 0 ? one : other;
    begin("event", end);
    if (!came || rdma_get_cm_event(end.channel, &event) != 0) {
      run_.saw("none");
      is_over_ = true;
      return std::nullopt;
    }
    const rdma_cm_event_type type = event->event;
    run_.saw(std::string(rdma_event_str(type)) + " " + std::to_string(event->status) + " " +
             std::to_string(event->param.conn.private_data_len));
    rdma_cm_id* about = event->id;
    rdma_ack_cm_event(event);
    if (type == RDMA_CM_EVENT_CONNECT_REQUEST) rdma_migrate_id(child_.id = about, child_.channel);
    if (type == RDMA_CM_EVENT_ESTABLISHED) end.established = true;
    return type;
  }
  void await(End& end) { await(end, end); }

  void bind(End& end) {
    begin("rdma_bind_addr", end);
    const auto port = run_.usually<std::uint16_t>(&end == &server_ ? port_ : 0,
                                                  {{"port-1023", 1023}, {"servers-port", port_}});
    auto address =
        run_.usually<Address>(run_.any<Address>({{"own", own(port)}, {"any", ipv4("0.0.0.0", port)}}),
                              {{"but-foreign", ipv4("10.42.200.200", port)},
                               {"but-any-ipv6", ipv6({}, port)},
                               {"but-link-local-without-scope", ipv6(adapter_.link_local, port)},
                               {"but-unix", {.any = {AF_UNIX}}},
                               {"but-group", ipv4("239.1.2.3", port)}});
    run_.gave_errno(rdma_bind_addr(end.id, &address.any));
  }

  void listen(End& end) {
    begin("rdma_listen", end);
    if (run_.gave_errno(rdma_listen(end.id, run_.usually(1, {{"backlog-0", 0}, {"backlog-negative", -1}}))))
      listener_ = rdma_get_src_port(end.id) == htons(port_) ? &end : listener_;
  }

  void resolve_address(End& end) {
    begin("rdma_resolve_addr", end);
    // A port that is bound but not listened on would keep the request waiting, on Cnuas, for a second.
    const auto port = run_.usually<std::uint16_t>(listener_ != nullptr ? port_ : port_ + 1,
                                                  {{"nobodys-port", static_cast<std::uint16_t>(port_ + 1)}});
    auto peer = run_.usually<Address>(own(port), {{"to-unix", {.any = {AF_UNIX}}}});
    auto source = run_.usually<Address>({}, {{"from-own", own(0)},
                                             {"from-port-1", own(1)},
                                             {"from-foreign", ipv4("10.42.200.200", 0)},
                                             {"from-any-ipv6", ipv6({}, 0)}});
    if (run_.gave_errno(rdma_resolve_addr(end.id, source.any.sa_family != 0 ? &source.any : nullptr,
                                          &peer.any, kPatienceMs)))
      await(end);
  }

  void resolve_route(End& end) {
    // librdmacm would follow a null pointer.
    if (end.id->verbs == nullptr) return;
    begin("rdma_resolve_route", end);
    if (run_.gave_errno(rdma_resolve_route(end.id, run_.usually(kPatienceMs, {{"no-time", 0}})))) await(end);
  }

  // Each limit of private data, and one byte more.
  std::uint8_t private_length() {
    return run_.usually<std::uint8_t>(8, {{"56-bytes", 56},
                                          {"57-bytes", 57},
                                          {"136-bytes", 136},
                                          {"137-bytes", 137},
                                          {"148-bytes", 148},
                                          {"149-bytes", 149},
                                          {"180-bytes", 180},
                                          {"181-bytes", 181},
                                          {"196-bytes", 196},
                                          {"197-bytes", 197},
                                          {"255-bytes", 255}});
  }

  rdma_conn_param make_up_parameters(const End& end) {
    return {.private_data = private_data_.data(),
            .private_data_len = private_length(),
            .responder_resources = run_.usually<std::uint8_t>(1, {{"no-reads", 0}}),
            .retry_count = run_.usually<std::uint8_t>(3, {{"retries-200", 200}}),
            .rnr_retry_count = run_.usually<std::uint8_t>(4, {{"rnr-retries-200", 200}}),
            // Not one of an earlier run's, whose connection may still be in its time-wait.
            .qp_num =
                (static_cast<std::uint32_t>(getpid()) << 14) + run_.number() * 2 + (&end == &child_ ? 1 : 0)};
  }

  void connect(End& end) {
    if (end.id->verbs == nullptr) return;
    begin("rdma_connect", end);
    rdma_conn_param parameters = make_up_parameters(end);
    if (!run_.gave_errno(rdma_connect(end.id, &parameters))) return;
    is_under_way_ = await(end, listener_ != nullptr ? *listener_ : end) == RDMA_CM_EVENT_CONNECT_REQUEST;
    if (is_under_way_ && &end != &client_) is_over_ = true;
  }

  // Linux 6.1 goes on repeating a request or reply that its own sender has rejected, and rdma_destroy_id
  // waits a minute for that to end. So such an end makes no call that would reject.
  bool awaits_answer(const End& end) const {
    return is_under_way_ && !is_datagram() && !end.established && &end == (has_replied_ ? &child_ : &client_);
  }

  // A rejection, which is also what the kernel makes of an answer that it refuses. A child that has not been
  // accepted gets no events, so nothing shows when its state has changed, and the episode ends.
  void follow_rejection(End& end) {
    if (!is_under_way_ || &end == &server_ || end.established || (is_datagram() && &end == &client_)) return;
    if (&end == &child_ && !client_.established) await(client_);
    is_over_ = true;
  }

  void accept(End& end) {
    if (end.id->verbs == nullptr || awaits_answer(end)) return;
    begin("rdma_accept", end);
    rdma_conn_param parameters = make_up_parameters(end);
    if (!run_.gave_errno(rdma_accept(end.id, &parameters))) return follow_rejection(end);
    await(client_);
    is_under_way_ = has_replied_ = !is_datagram();
  }

  void establish(End& end) {
    if (awaits_answer(end)) return;
    begin("rdma_establish", end);
    if (!run_.gave_errno(rdma_establish(end.id))) return follow_rejection(end);
    if (is_datagram()) {
      is_over_ = true;
    } else if (end.established = true; !child_.established) {
      await(child_);
    }
  }

  void reject(End& end) {
    if (awaits_answer(end)) return;
    begin("rdma_reject", end);
    const std::uint8_t length = private_length();
    if (run_.gave_errno(rdma_reject(end.id, private_data_.data(), length))) follow_rejection(end);
  }

  void notify(End& end) {
    begin("rdma_notify", end);
    if (run_.gave_errno(
            rdma_notify(end.id, run_.usually(IBV_EVENT_COMM_EST, {{"other-event", IBV_EVENT_CQ_ERR}}))))
      await(end);
  }

  void disconnect(End& end) {
    if (end.id->verbs == nullptr) return;
    begin("rdma_disconnect", end);
    if (!run_.gave_errno(rdma_disconnect(end.id)) || is_datagram() || !end.established ||
        &end == disconnected_)
      return;
    End& peer = &end == &client_ ? child_ : client_;
    if (peer.established) await(peer);
    is_over_ |= !peer.established || disconnected_ != nullptr;
    disconnected_ = &end;
  }

  void set_option(End& end) {
    begin("rdma_set_option", end);
    const int option = run_.any<int>({{"TOS", RDMA_OPTION_ID_TOS},
                                      {"REUSEADDR", RDMA_OPTION_ID_REUSEADDR},
                                      {"AFONLY", RDMA_OPTION_ID_AFONLY},
                                      {"ACK_TIMEOUT", RDMA_OPTION_ID_ACK_TIMEOUT},
                                      {"option-9", 9}});
    int value = run_.any<int>({{"0", 0}, {"16", 16}});
    const bool is_byte = option == RDMA_OPTION_ID_TOS || option == RDMA_OPTION_ID_ACK_TIMEOUT;
    const auto size = run_.usually<std::size_t>(is_byte ? 1 : sizeof value, {{"2-bytes", 2}});
    const int level = run_.usually<int>(RDMA_OPTION_ID, {{"level-IB", RDMA_OPTION_IB}, {"level-9", 9}});
    run_.gave_errno(rdma_set_option(end.id, level, option, &value, size));
  }

  void describe_qp(End& end) {
    begin("rdma_init_qp_attr", end);
    ibv_qp_attr qp{.qp_state = run_.any<ibv_qp_state>({{"RESET", IBV_QPS_RESET},
                                                       {"INIT", IBV_QPS_INIT},
                                                       {"RTR", IBV_QPS_RTR},
                                                       {"RTS", IBV_QPS_RTS},
                                                       {"state-7", IBV_QPS_UNKNOWN}})};
    int mask = 0;
    if (rdma_init_qp_attr(end.id, &qp, &mask) != 0) return void(run_.gave(errno));
    std::string outcome = "mask " + std::to_string(mask);
    const std::pair<int, unsigned> fields[] = {{IBV_QP_ACCESS_FLAGS, qp.qp_access_flags},
                                               {IBV_QP_QKEY, qp.qkey},
                                               {IBV_QP_AV, qp.ah_attr.grh.traffic_class},
                                               {IBV_QP_MAX_DEST_RD_ATOMIC, qp.max_dest_rd_atomic},
                                               {IBV_QP_MIN_RNR_TIMER, qp.min_rnr_timer},
                                               {IBV_QP_MAX_QP_RD_ATOMIC, qp.max_rd_atomic},
                                               {IBV_QP_TIMEOUT, qp.timeout},
                                               {IBV_QP_RETRY_CNT, qp.retry_cnt},
                                               {IBV_QP_RNR_RETRY, qp.rnr_retry}};
    for (const auto& [bit, value] : fields) outcome += (mask & bit) != 0 ? " " + std::to_string(value) : "";
    run_.saw(outcome);
  }

  void join(End& end) {
    begin("rdma_join_multicast", end);
    auto group = run_.any<Address>({{"group", ipv4("239.1.2.3", 0)},
                                    {"any", ipv4("0.0.0.0", 0)},
                                    {"unicast", own(0)},
                                    {"ipv6-group", ipv6({.raw = {0xFF, 0x0E, 1}}, 0)}});
    if (!run_.gave_errno(rdma_join_multicast(end.id, &group.any, nullptr))) return;
    await(end);
    begin("rdma_leave_multicast", end);
    run_.gave_errno(rdma_leave_multicast(end.id, &group.any));
  }

  Episode& run_;
  const Adapter& adapter_;
  const std::uint16_t port_;
  const std::array<std::uint8_t, 255> private_data_{};
  End server_{"server"};
  End client_{"client"};
  End child_{"child"};
  End* listener_ = nullptr;  // on the server's port
  const End* disconnected_ = nullptr;
  bool is_under_way_ = false;  // the child has the client's request
  bool has_replied_ = false;
  bool is_over_ = false;
};

}  // namespace

void call_rdma_cm(Episode& episode, const Adapter& adapter) { Caller(episode, adapter).run(); }

}  // namespace random_calls
