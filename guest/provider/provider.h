/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/* libcnuas, the verbs provider.  Posting, polling and arming make no system call. */
#ifndef CNUAS_PROVIDER_H
#define CNUAS_PROVIDER_H

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_user_rxe.h>

#include <cnuas_vnic.h>

#include "libibverbs.h"

/* Each object begins with the library's, so a cast leads from one to the other. */
struct cnuas_context {
	struct verbs_context context;
	uint32_t *doorbell;
};

struct cnuas_ah {
	struct ibv_ah ah;
	uint32_t number;
};

struct ring {
	pthread_spinlock_t lock;
	struct cnuas_ring_header *header;
	size_t size;
	uint32_t max_sge;
};

struct cnuas_qp {
	struct provider_qp base;
	struct ring send, recv;
	uint32_t max_inline;
	/* The requests being built: up to @next, the last of them in @wqe. */
	uint32_t next;
	struct rxe_send_wqe *wqe;
	int error;
};

/* Replaces the mapping that the ring had, if any.  Gives an errno or 0. */
int ring_map(struct ring *ring, struct ibv_context *context, const struct mminfo *where);
void ring_unmap(struct ring *ring);

static inline void *ring_slot(const struct ring *ring, uint32_t index)
{
	return (char *)(ring->header + 1) + ((size_t)index << ring->header->log2_slot_size);
}

static inline uint32_t ring_after(const struct ring *ring, uint32_t index)
{
	return (index + 1) & ring->header->index_mask;
}

static inline bool ring_is_full_at(const struct ring *ring, uint32_t index)
{
	return ring_after(ring, index) == __atomic_load_n(&ring->header->consumer, __ATOMIC_ACQUIRE);
}

/* Ends a constructor: the object, or with an error NULL. */
static inline void *made(void *object, int error)
{
	if (!error)
		return object;
	free(object);
	errno = error;
	return NULL;
}

/* Ends a destructor. */
static inline int destroyed(void *object, int error)
{
	if (!error)
		free(object);
	return error;
}

/* Each file fills in its own part of the operations. */
extern const operation cq_operations[OP_COUNT], queue_operations[OP_COUNT],
		       send_operations[OP_COUNT];
void set_builders(struct ibv_qp_ex *qp);

#endif /* CNUAS_PROVIDER_H */
