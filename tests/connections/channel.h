// An event channel, through the system's librdmacm and nothing of ours. Failures throw.
#pragma once

#include <rdma/rdma_cma.h>

#include <string>

namespace connections_check {

// For calls that give -1 and set errno.
void require(int result, const char* call);

// The IPv4 address of a host, or of one of this blade's interfaces.
sockaddr_in address_of_host(const char* name, std::uint16_t port);
sockaddr_in address_of_interface(const char* name, std::uint16_t port);

template <typename Address>
sockaddr* generic(const Address& address) {
  return reinterpret_cast<sockaddr*>(const_cast<Address*>(&address));
}

// An event that has been acknowledged.
struct Event : rdma_cm_event {
  std::string private_data;
};

struct Channel {
  Channel();
  ~Channel();
  Channel(const Channel&) = delete;

  rdma_cm_id* make_id(rdma_port_space space = RDMA_PS_TCP) const;
  rdma_cm_id* listen(const sockaddr* local, rdma_port_space space = RDMA_PS_TCP, int backlog = 0) const;
  // Resolves the address and the route. `local` may be null.
  rdma_cm_id* route(rdma_cm_id* id, sockaddr* local, sockaddr* peer) const;

  Event next() const;
  Event expect(rdma_cm_event_type type) const;

  rdma_event_channel* raw;
};

// With completion queues of its own, unless it is given one.
void make_qp(rdma_cm_id* id, ibv_cq* cq = nullptr);
void destroy(rdma_cm_id* id);

}  // namespace connections_check
