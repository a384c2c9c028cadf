/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/*
 * As much of libibverbs' interface for providers as we use.  Distributions do
 * not ship its header.  This is version 34, of rdma-core 44.
 */
#ifndef CNUAS_LIBIBVERBS_H
#define CNUAS_LIBIBVERBS_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

/* The library's operations are a table of function pointers, at these places. */
enum {
	OP_ALLOC_MW = 2,
	OP_ALLOC_PD = 5,
	OP_ATTACH_MCAST = 9,
	OP_BIND_MW = 10,
	OP_CREATE_AH = 13,
	OP_CREATE_CQ = 15,
	OP_CREATE_CQ_EX = 16,
	OP_CREATE_QP = 19,
	OP_CREATE_QP_EX = 20,
	OP_CREATE_SRQ = 22,
	OP_DEALLOC_MW = 25,
	OP_DEALLOC_PD = 26,
	OP_DEREG_MR = 28,
	OP_DESTROY_AH = 29,
	OP_DESTROY_CQ = 31,
	OP_DESTROY_QP = 34,
	OP_DESTROY_SRQ = 36,
	OP_DETACH_MCAST = 38,
	OP_FREE_CONTEXT = 39,
	OP_MODIFY_QP = 47,
	OP_MODIFY_SRQ = 49,
	OP_POLL_CQ = 53,
	OP_POST_RECV = 54,
	OP_POST_SEND = 55,
	OP_POST_SRQ_RECV = 57,
	OP_QUERY_DEVICE_EX = 58,
	OP_QUERY_PORT = 60,
	OP_QUERY_QP = 61,
	OP_QUERY_SRQ = 64,
	OP_REG_DMABUF_MR = 67,
	OP_REG_MR = 68,
	OP_REQ_NOTIFY_CQ = 69,
	OP_RESIZE_CQ = 71,
	OP_COUNT = 76,
};

typedef void (*operation)(void);

#define MATCH_BY_DRIVER_ID 3

struct device_match {
	void *unused;
	uint64_t driver_id;
	uint16_t vendor, device;
	uint8_t kind;		/* 0 ends the table */
};

struct provider_device {
	struct ibv_device device;
	uint64_t library_only[6];
};

struct provider {
	const char *name;
	uint32_t oldest_abi, newest_abi;
	const struct device_match *matches;
	void *unused[2];
	struct verbs_context *(*alloc_context)(struct ibv_device *device, int fd, void *data);
	void *import_context;
	struct provider_device *(*alloc_device)(void *sysfs);
	void (*free_device)(struct provider_device *device);
};

struct provider_mr {
	struct ibv_mr mr;
	int library_only[2];
};

#define QP_IS_EXTENDED 2

struct provider_qp {
	struct ibv_qp_ex qp;
	uint32_t flags;
	void *library_only;
};

/*
 * Room for a command or its response, which the library fills in.  It takes
 * whatever follows the kernel's own struct to be the driver's.
 */
#define COMMAND(name) struct { struct ib_uverbs_cmd_hdr header; struct ib_uverbs_##name body; }
#define RESPONSE(name, driver) struct { struct ib_uverbs_##name##_resp core; struct driver ours; }
#define SIZED(object) &(object), sizeof(object)

void verbs_register_driver_34(const struct provider *provider);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int fd, size_t size,
				    void *context_offset, uint32_t driver_id);
void verbs_uninit_context(struct verbs_context *context);
void verbs_set_ops(struct verbs_context *context, const operation *table);

#define BOTH_WAYS void *command, size_t command_size, void *response, size_t response_size
#define ONE_WAY void *command, size_t command_size

int ibv_cmd_get_context(struct verbs_context *context, BOTH_WAYS);
int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size, void *response,
			     size_t *response_size);
int ibv_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		       ONE_WAY);
int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, BOTH_WAYS);
int ibv_cmd_dealloc_pd(struct ibv_pd *pd);
int ibv_cmd_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access,
		   struct provider_mr *mr, BOTH_WAYS);
/* Only the later releases of this version read the last argument. */
int ibv_cmd_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
			  int access, struct provider_mr *mr, void *driver_attributes);
int ibv_cmd_dereg_mr(struct provider_mr *mr);
int ibv_cmd_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type, struct ibv_mw *mw, BOTH_WAYS);
int ibv_cmd_dealloc_mw(struct ibv_mw *mw);
int ibv_cmd_create_ah(struct ibv_pd *pd, struct ibv_ah *ah, struct ibv_ah_attr *attr,
		      void *response, size_t response_size);
int ibv_cmd_destroy_ah(struct ibv_ah *ah);
int ibv_cmd_create_cq_ex(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			 struct ibv_cq_ex *cq, BOTH_WAYS, uint32_t flags);
int ibv_cmd_resize_cq(struct ibv_cq *cq, int entries, BOTH_WAYS);
int ibv_cmd_destroy_cq(struct ibv_cq *cq);
int ibv_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq *srq, struct ibv_srq_init_attr *attr,
		       BOTH_WAYS);
int ibv_cmd_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask, ONE_WAY);
int ibv_cmd_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, ONE_WAY);
int ibv_cmd_destroy_srq(struct ibv_srq *srq);
int ibv_cmd_create_qp_ex2(struct ibv_context *context, struct provider_qp *qp,
			  struct ibv_qp_init_attr_ex *attr, BOTH_WAYS);
int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, ONE_WAY);
int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		     struct ibv_qp_init_attr *init, ONE_WAY);
int ibv_cmd_destroy_qp(struct ibv_qp *qp);
int ibv_cmd_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int ibv_cmd_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);

#endif /* CNUAS_LIBIBVERBS_H */
