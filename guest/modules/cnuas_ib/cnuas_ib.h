/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
#ifndef CNUAS_IB_H
#define CNUAS_IB_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>
#include <rdma/uverbs_ioctl.h>

#include "cnuas_net/cnuas_net.h"

#define CNUAS_PORT 1

struct cnuas_ib {
	struct ib_device ibdev;
	struct cnuas_dev *cdev;
	struct cnuas_ring async_events, completion_events;
	/* By the device's numbers.  Interrupt handlers read these. */
	struct xarray cqs, srqs, qps;
	struct rdma_stat_desc *counter_names;
};

/* A ring that a program may map.  If so, it lives as long as its entry. */
struct cnuas_ib_ring {
	struct cnuas_ring ring;
	struct rdma_user_mmap_entry entry;
};

struct cnuas_ucontext {
	struct ib_ucontext ibucontext;
};

struct cnuas_pd {
	struct ib_pd ibpd;
	u32 number;
};

struct cnuas_ah {
	struct ib_ah ibah;
	u32 number;
	struct cnuas_path path;
};

struct cnuas_mr {
	struct ib_mr ibmr;
	struct ib_umem *umem;
	/* For fast registration. */
	struct cnuas_extent *extents;
	dma_addr_t extents_dma;
	u32 extent_count, max_extents;
};

struct cnuas_mw {
	struct ib_mw ibmw;
};

struct cnuas_queue {
	spinlock_t lock;	/* guards our index, and @mem against a resize */
	struct cnuas_ib_ring *mem;
	u32 max_sge;
};

struct cnuas_cq {
	struct ib_cq ibcq;
	u32 number;
	struct cnuas_queue queue;
};

struct cnuas_srq {
	struct ib_srq ibsrq;
	u32 number;
	struct cnuas_queue queue;
};

struct cnuas_qp {
	struct ib_qp ibqp;
	struct cnuas_queue send, recv;
	struct ib_qp_cap cap;
	enum ib_sig_type sig_type;
	enum ib_qp_state state;	/* as last set; the device may have failed it since */
};

#define to_cdev(ib)	container_of(ib, struct cnuas_ib, ibdev)
#define to_cpd(pd)	container_of(pd, struct cnuas_pd, ibpd)
#define to_cah(ah)	container_of(ah, struct cnuas_ah, ibah)
#define to_cmr(mr)	container_of(mr, struct cnuas_mr, ibmr)
#define to_ccq(cq)	container_of(cq, struct cnuas_cq, ibcq)
#define to_csrq(srq)	container_of(srq, struct cnuas_srq, ibsrq)
#define to_cqp(qp)	container_of(qp, struct cnuas_qp, ibqp)

static inline struct cnuas_dev *function_of(struct ib_device *ibdev)
{
	return to_cdev(ibdev)->cdev;
}

/* Each file fills in its own part of the device's operations. */
extern const struct ib_device_ops cnuas_cq_ops, cnuas_memory_ops, cnuas_port_ops,
				  cnuas_post_ops, cnuas_qp_ops;

/* main.c: on return, no handler of the object's events is running. */
void cnuas_forget(struct cnuas_ib *dev, struct xarray *objects, u32 number);

/* memory.c: with @udata the ring is for a program, and @where says how to map it. */
struct cnuas_ib_ring *cnuas_ib_ring_create(struct cnuas_dev *cdev, u32 depth, size_t entry_size,
					   struct ib_udata *udata, struct mminfo *where);
void cnuas_ib_ring_destroy(struct cnuas_dev *cdev, struct cnuas_ib_ring *mem);
int cnuas_queue_replace(struct cnuas_dev *cdev, struct cnuas_queue *queue,
			struct cnuas_ib_ring *mem, struct cnuas_command *resize);

/* Programs built against an older header have less room. */
static inline int cnuas_respond(struct ib_udata *udata, void *response, size_t size)
{
	return udata ? ib_copy_to_udata(udata, response, min(size, udata->outlen)) : 0;
}

#endif /* CNUAS_IB_H */
