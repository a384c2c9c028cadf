// usage: transfer send|write|read [SERVER]
//
// Moves a buffer between a server and a client over rdma_cm. The side that gets it checks every byte.
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An odd size, so that the last packet is padded.
enum { kBytes = 1000003 };
static uint8_t buffer[kBytes];

enum Operation { kSend, kWrite, kRead, kOperations };
static const char* const kNames[kOperations] = {"send", "write", "read"};

// The server tells the client where its buffer is.
struct Offer {
  uint64_t address;
  uint32_t rkey;
};

static void require(bool holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(EXIT_FAILURE);
}

// It differs from packet to packet, so one that lands in the wrong place is noticed.
static uint8_t pattern(uint32_t offset) { return (uint8_t)((offset + 1) * 2654435761U >> 24); }

static void fill(void) {
  for (uint32_t offset = 0; offset < kBytes; ++offset) buffer[offset] = pattern(offset);
}

static void check(void) {
  for (uint32_t offset = 0; offset < kBytes; ++offset) {
    if (buffer[offset] == pattern(offset)) continue;
    fprintf(stderr, "byte %u is %u, not %u\n", offset, buffer[offset], pattern(offset));
    exit(EXIT_FAILURE);
  }
  printf("all %d bytes are right\n", kBytes);
}

static void await(int (*completion)(struct rdma_cm_id*, struct ibv_wc*), struct rdma_cm_id* id) {
  struct ibv_wc done;
  require(completion(id, &done) == 1, "wait for a completion");
  if (done.status == IBV_WC_SUCCESS) return;
  fprintf(stderr, "a request failed: %s\n", ibv_wc_status_str(done.status));
  exit(EXIT_FAILURE);
}

// With no server, it is one that can listen.
static struct rdma_cm_id* make_endpoint(const char* server) {
  const struct rdma_addrinfo hints = {.ai_flags = server ? 0 : RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address;
  require(rdma_getaddrinfo(server ? server : "0.0.0.0", "7471", &hints, &address) == 0, "rdma_getaddrinfo");
  struct ibv_qp_init_attr queues = {
      .cap = {.max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1}, .sq_sig_all = 1};
  struct rdma_cm_id* id;
  require(rdma_create_ep(&id, address, NULL, &queues) == 0, "rdma_create_ep");
  rdma_freeaddrinfo(address);
  return id;
}

static struct ibv_mr* register_buffer(struct rdma_cm_id* id) {
  struct ibv_mr* region = ibv_reg_mr(
      id->pd, buffer, kBytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
  require(region != NULL, "ibv_reg_mr");
  return region;
}

static void serve(enum Operation operation) {
  struct rdma_cm_id *listener = make_endpoint(NULL), *id;
  require(rdma_listen(listener, 1) == 0, "rdma_listen");
  require(rdma_get_request(listener, &id) == 0, "rdma_get_request");
  struct ibv_mr* region = register_buffer(id);
  if (operation == kRead) fill();
  require(rdma_post_recv(id, NULL, buffer, kBytes, region) == 0, "rdma_post_recv");

  const struct Offer offer = {(uintptr_t)buffer, region->rkey};
  struct rdma_conn_param terms = {
      .private_data = &offer, .private_data_len = sizeof offer, .responder_resources = 1};
  require(rdma_accept(id, &terms) == 0, "rdma_accept");
  await(rdma_get_recv_comp, id);

  // The client may still need our acknowledgement, so it is the one to hang up.
  struct rdma_cm_event* hung_up;
  require(rdma_get_cm_event(id->channel, &hung_up) == 0, "rdma_get_cm_event");
  rdma_ack_cm_event(hung_up);
  rdma_disconnect(id);
  if (operation != kRead) check();
}

static void call(enum Operation operation, const char* server) {
  struct rdma_cm_id* id = make_endpoint(server);
  struct ibv_mr* region = register_buffer(id);
  if (operation != kRead) fill();
  // A lost packet that nothing follows is sent again after 4.096 us times two to this power, or 67 ms.
  uint8_t timeout = 14;
  require(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1) == 0, "set a timeout");
  require(rdma_connect(id, NULL) == 0, "rdma_connect");
  struct Offer offer;
  memcpy(&offer, id->event->param.conn.private_data, sizeof offer);

  if (operation != kSend) {
    const int failed = (operation == kWrite ? rdma_post_write : rdma_post_read)(
        id, NULL, buffer, kBytes, region, 0, offer.address, offer.rkey);
    require(!failed, kNames[operation]);
    await(rdma_get_send_comp, id);
  }
  // After a write or a read, an empty message says that it is done.
  require(rdma_post_send(id, NULL, buffer, operation == kSend ? kBytes : 0, region, 0) == 0, "send");
  await(rdma_get_send_comp, id);
  rdma_disconnect(id);
  if (operation == kRead) check();
}

int main(int argc, char** argv) {
  for (enum Operation operation = kSend; operation < kOperations; ++operation) {
    if (argc < 2 || argc > 3 || strcmp(argv[1], kNames[operation]) != 0) continue;
    argc == 2 ? serve(operation) : call(operation, argv[2]);
    return EXIT_SUCCESS;
  }
  fputs("usage: transfer send|write|read [SERVER]\n", stderr);
  return 2;
}
