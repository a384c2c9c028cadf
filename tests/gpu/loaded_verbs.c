// usage: loaded_verbs dlsym|dlvsym
// Finds ibv_open_device as NCCL does, by a handle on libibverbs, and posts one receive.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <string.h>

int main(int count, char** arguments) {
  void* library = dlopen("libibverbs.so.1", RTLD_NOW);
  struct ibv_context* (*open_device)(struct ibv_device*) =
      count > 1 && strcmp(arguments[1], "dlvsym") == 0 ? dlvsym(library, "ibv_open_device", "IBVERBS_1.1")
                                                       : dlsym(library, "ibv_open_device");
  struct ibv_context* context = open_device(ibv_get_device_list(NULL)[0]);
  struct ibv_cq* cq = ibv_create_cq(context, 1, NULL, NULL, 0);
  struct ibv_qp_init_attr shape = {.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  struct ibv_qp* qp = ibv_create_qp(ibv_alloc_pd(context), &shape);
  struct ibv_qp_attr state = {.qp_state = IBV_QPS_INIT, .port_num = 1};
  struct ibv_recv_wr receive = {.wr_id = 0x77}, *bad = NULL;
  return ibv_modify_qp(qp, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ||
         ibv_post_recv(qp, &receive, &bad);
}
