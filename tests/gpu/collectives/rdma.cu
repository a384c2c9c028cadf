// Two ranks move data between their devices' memory with plain verbs. With an argument, they register
// DMA-BUFs. CnuasCCL serves only to swap addresses and to keep in step.
#include <cuda.h>
#include <infiniband/verbs.h>
#include <nccl.h>
#include <unistd.h>

#include "job.h"

struct Place {
  ibv_gid gid;
  uint64_t address;
  uint32_t qp, key;
};

const int rank = setting("RANK", 0);
ncclComm_t comm;

Place swap(const Place& own) {
  static Place* both = to_device(std::vector<Place>(2));
  OK(cudaMemcpy(both + rank, &own, sizeof own, cudaMemcpyHostToDevice));
  OK(ncclAllGather(both + rank, both, sizeof own, ncclChar, comm, 0));
  return to_host(both, 2)[1 - rank];
}

void connect(ibv_qp* qp, const Place& peer, int rights) {
  ibv_qp_attr attr{
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = peer.qp,
      .qp_access_flags = unsigned(rights),
      .ah_attr = {.grh = {.dgid = peer.gid, .sgid_index = 1, .hop_limit = 1}, .is_global = 1, .port_num = 1},
      .max_rd_atomic = 1,
      .max_dest_rd_atomic = 1,
      .port_num = 1,
      .timeout = 20,
      .retry_cnt = 7};
  const int fields[] = {
      IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
      IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
          IBV_QP_MIN_RNR_TIMER,
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC};
  for (int step = 0; step < 3; ++step) {
    attr.qp_state = ibv_qp_state(IBV_QPS_INIT + step);
    OK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | fields[step]));
  }
}

__global__ void fill(int* values, int first) {
  values[blockIdx.x * 256 + threadIdx.x] = first + blockIdx.x * 256 + threadIdx.x;
}

int main(int argc, char**) {
  ncclUniqueId id;
  OK(ncclGetUniqueId(&id));
  OK(ncclCommInitRank(&comm, 2, id, rank));
  ibv_context* adapter = ibv_open_device(ibv_get_device_list(nullptr)[0]);
  ibv_pd* pd = ibv_alloc_pd(adapter);
  ibv_cq* cq = ibv_create_cq(adapter, 4, nullptr, nullptr, 0);
  ibv_qp_init_attr shape{
      .send_cq = cq, .recv_cq = cq, .cap = {4, 1, 1, 1}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
  ibv_qp* qp = ibv_create_qp(pd, &shape);

  // The first allocation keeps the second off a page's edge.
  constexpr int kHalf = 128 * 1024, kBytes = 2 * kHalf * 4;
  constexpr int kRights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  to_device(std::vector{0});
  int* values;
  OK(cudaMalloc(&values, kBytes));
  fill<<<2 * kHalf / 256, 256>>>(values, rank * 1'000'000);
  const auto address = reinterpret_cast<uint64_t>(values);
  ibv_mr* region;
  int buffer = -1;
  if (argc > 1) {
    REQUIRE(cuMemGetHandleForAddressRange(&buffer, address, kBytes + 1, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
                                          0) == CUDA_ERROR_INVALID_VALUE);
    OK(cuMemGetHandleForAddressRange(&buffer, address, kBytes, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
    REQUIRE(ibv_reg_dmabuf_mr(pd, 0, kBytes + 1, address, buffer, kRights) == nullptr);
    region = ibv_reg_dmabuf_mr(pd, 0, kBytes, address, buffer, kRights);
    close(buffer);
  } else {
    REQUIRE(ibv_reg_mr(pd, values, kBytes + 1, kRights) == nullptr && errno == EFAULT);
    region = ibv_reg_mr(pd, values, kBytes, kRights);
  }
  REQUIRE(region != nullptr);
  Place own{.address = address, .qp = qp->qp_num, .key = region->rkey};
  OK(ibv_query_gid(adapter, 1, 1, &own.gid));
  const Place peer = swap(own);
  connect(qp, peer, kRights);
  swap(own);

  const auto move = [&](ibv_wr_opcode opcode, int half) {
    ibv_sge local{address + half * kBytes / 2, kBytes / 2, region->lkey};
    ibv_send_wr request{.sg_list = &local, .num_sge = 1, .opcode = opcode}, *refused;
    request.wr.rdma = {peer.address + half * kBytes / 2, peer.key};
    OK(ibv_post_send(qp, &request, &refused));
    ibv_wc done;
    while (ibv_poll_cq(cq, 1, &done) == 0) usleep(100);
    return done.status;
  };
  // Both end with rank 0's first half and rank 1's second.
  if (rank == 0) OK(move(IBV_WR_RDMA_WRITE, 0)), OK(move(IBV_WR_RDMA_READ, 1));
  swap(own);
  const std::vector<int> got = to_host(values, 2 * kHalf);
  for (int i = 0; i < 2 * kHalf; ++i) REQUIRE(got[i] == i + (i < kHalf ? 0 : 1'000'000));

  // Memory that is freed while registered must not be written once it is somebody else's.
  if (rank == 1) OK(cudaFree(values)), values = to_device(std::vector<int>(2 * kHalf));
  swap(own);
  if (rank == 0) REQUIRE((move(IBV_WR_RDMA_WRITE, 0) == IBV_WC_SUCCESS) == (argc > 1));
  swap(own);
  if (rank == 1) REQUIRE(to_host(values, 2 * kHalf) == std::vector<int>(2 * kHalf));
  OK(ibv_dereg_mr(region));
  puts("passed");
}
