// connection_churn COUNT [SERVER AT_ONCE]: opens and closes COUNT connections, each with its two queue pairs.
// The client keeps AT_ONCE of them open at a time, and prints the seconds that it all took.
#include <chrono>
#include <cstdio>
#include <vector>

#include "channel.h"

using namespace connections_check;

namespace {

constexpr std::uint16_t kPort = 7471;

ibv_cq* shared_cq(ibv_context* device) {
  static ibv_cq* const cq = ibv_create_cq(device, 16, nullptr, nullptr, 0);
  return cq;
}

void serve(int count) {
  const Channel channel;
  channel.listen(generic(address_of_host("0.0.0.0", kPort)));
  std::puts("listening");
  std::fflush(stdout);
  while (count > 0) {
    const Event event = channel.next();
    if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
      make_qp(event.id, shared_cq(event.id->verbs));
      require(rdma_accept(event.id, nullptr), "rdma_accept");
    } else if (event.event == RDMA_CM_EVENT_DISCONNECTED) {
      require(rdma_disconnect(event.id), "rdma_disconnect");
      destroy(event.id);
      --count;
    }
  }
}

void call(int count, const char* server, int at_once) {
  const Channel channel;
  const sockaddr_in peer = address_of_host(server, kPort);
  const auto began = std::chrono::steady_clock::now();
  for (; count > 0; count -= at_once) {
    std::vector<rdma_cm_id*> open(std::min(count, at_once));
    for (rdma_cm_id*& id : open) {
      id = channel.route(channel.make_id(), nullptr, generic(peer));
      make_qp(id, shared_cq(id->verbs));
      require(rdma_connect(id, nullptr), "rdma_connect");
      channel.expect(RDMA_CM_EVENT_ESTABLISHED);
    }
    for (rdma_cm_id* id : open) {
      require(rdma_disconnect(id), "rdma_disconnect");
      channel.expect(RDMA_CM_EVENT_DISCONNECTED);
      destroy(id);
    }
  }
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2) {
    serve(std::stoi(argv[1]));
  } else if (argc == 4) {
    call(std::stoi(argv[1]), argv[2], std::max(1, std::stoi(argv[3])));
  } else {
    std::fputs("usage: connection_churn COUNT [SERVER AT_ONCE]\n", stderr);
    return 2;
  }
}
