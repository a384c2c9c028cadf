#include "channel.h"

#include <ifaddrs.h>
#include <netdb.h>

#include <cstring>
#include <stdexcept>
#include <system_error>

namespace connections_check {
namespace {

constexpr int kTimeoutMs = 5000;

sockaddr_in with_port(const sockaddr* address, std::uint16_t port) {
  sockaddr_in copy{};
  std::memcpy(&copy, address, sizeof copy);
  copy.sin_port = htons(port);
  return copy;
}

}  // namespace

void require(int result, const char* call) {
  if (result != 0) throw std::system_error(errno, std::generic_category(), call);
}

sockaddr_in address_of_host(const char* name, std::uint16_t port) {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(name, nullptr, &hints, &found) != 0)
    throw std::runtime_error(std::string("no host ") + name);
  const sockaddr_in address = with_port(found->ai_addr, port);
  freeaddrinfo(found);
  return address;
}

sockaddr_in address_of_interface(const char* name, std::uint16_t port) {
  ifaddrs* list = nullptr;
  require(getifaddrs(&list), "getifaddrs");
  sockaddr_in address{};
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (std::strcmp(entry->ifa_name, name) == 0 && entry->ifa_addr->sa_family == AF_INET) {
      address = with_port(entry->ifa_addr, port);
    }
  }
  freeifaddrs(list);
  return address;
}

Channel::Channel() : raw(rdma_create_event_channel()) {
  require(raw == nullptr, "rdma_create_event_channel");
}

Channel::~Channel() { rdma_destroy_event_channel(raw); }

rdma_cm_id* Channel::make_id(rdma_port_space space) const {
  rdma_cm_id* id = nullptr;
  require(rdma_create_id(raw, &id, nullptr, space), "rdma_create_id");
  return id;
}

rdma_cm_id* Channel::listen(const sockaddr* local, rdma_port_space space, int backlog) const {
  rdma_cm_id* id = make_id(space);
  require(rdma_bind_addr(id, const_cast<sockaddr*>(local)), "rdma_bind_addr");
  require(rdma_listen(id, backlog), "rdma_listen");
  return id;
}

rdma_cm_id* Channel::route(rdma_cm_id* id, sockaddr* local, sockaddr* peer) const {
  require(rdma_resolve_addr(id, local, peer, kTimeoutMs), "rdma_resolve_addr");
  expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  require(rdma_resolve_route(id, kTimeoutMs), "rdma_resolve_route");
  expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  return id;
}

Event Channel::next() const {
  rdma_cm_event* original = nullptr;
  require(rdma_get_cm_event(raw, &original), "rdma_get_cm_event");
  Event event{*original, {}};
  if (const auto* data = static_cast<const char*>(event.param.conn.private_data)) {
    event.private_data.assign(data, event.param.conn.private_data_len);
  }
  rdma_ack_cm_event(original);
  return event;
}

Event Channel::expect(rdma_cm_event_type type) const {
  Event event = next();
  if (event.event == type) return event;
  throw std::runtime_error(std::string("got ") + rdma_event_str(event.event) + " with status " +
                           std::to_string(event.status) + ", not " + rdma_event_str(type));
}

void make_qp(rdma_cm_id* id, ibv_cq* cq) {
  ibv_qp_init_attr attributes{
      .send_cq = cq, .recv_cq = cq, .cap = {16, 16, 1, 1, 0}, .qp_type = id->qp_type, .sq_sig_all = 1};
  require(rdma_create_qp(id, nullptr, &attributes), "rdma_create_qp");
}

void destroy(rdma_cm_id* id) {
  if (id->qp != nullptr) rdma_destroy_qp(id);
  require(rdma_destroy_id(id), "rdma_destroy_id");
}

}  // namespace connections_check
