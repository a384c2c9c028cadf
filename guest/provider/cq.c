// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Completion queues. */
#include "provider.h"

struct cnuas_cq {
	struct ibv_cq_ex cq;
	struct ring ring;
	/* Against a resize.  Not the ring's, since a program may arm in the middle of a poll. */
	pthread_spinlock_t arm_lock;
	struct ibv_wc current;	/* between ibv_start_poll() and ibv_end_poll() */
};

static bool take(struct ring *ring, struct ibv_wc *wc)
{
	uint32_t next = ring->header->consumer;

	if (next == __atomic_load_n(&ring->header->producer, __ATOMIC_ACQUIRE))
		return false;
	*wc = *(struct ibv_wc *)ring_slot(ring, next);
	__atomic_store_n(&ring->header->consumer, ring_after(ring, next), __ATOMIC_RELEASE);
	return true;
}

static int poll_cq(struct cnuas_cq *cq, int most, struct ibv_wc *wc)
{
	int polled = 0;

	pthread_spin_lock(&cq->ring.lock);
	while (polled < most && take(&cq->ring, &wc[polled]))
		polled++;
	pthread_spin_unlock(&cq->ring.lock);
	return polled;
}

static int next_poll(struct ibv_cq_ex *ibcq)
{
	struct cnuas_cq *cq = (void *)ibcq;

	if (!take(&cq->ring, &cq->current))
		return ENOENT;
	ibcq->status = cq->current.status;
	ibcq->wr_id = cq->current.wr_id;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ibcq)
{
	pthread_spin_unlock(&((struct cnuas_cq *)ibcq)->ring.lock);
}

static int start_poll(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	int error;

	pthread_spin_lock(&((struct cnuas_cq *)ibcq)->ring.lock);
	error = next_poll(ibcq);
	if (error)
		end_poll(ibcq);
	return error;
}

#define READER(field)								\
static typeof(((struct ibv_cq_ex *)0)->read_##field(0)) read_##field(struct ibv_cq_ex *cq) \
{										\
	return ((struct cnuas_cq *)cq)->current.field;				\
}

READER(opcode)
READER(vendor_err)
READER(byte_len)
READER(imm_data)
READER(qp_num)
READER(src_qp)
READER(wc_flags)
READER(slid)
READER(sl)
READER(dlid_path_bits)

/* The addition is also the fence: the device sees it, or the next poll sees the completion. */
static int req_notify_cq(struct cnuas_cq *cq, int solicited_only)
{
	struct cnuas_ring_header *header;

	pthread_spin_lock(&cq->arm_lock);
	header = cq->ring.header;
	__atomic_add_fetch(solicited_only ? &header->arm_solicited : &header->arm_any, 1,
			   __ATOMIC_SEQ_CST);
	pthread_spin_unlock(&cq->arm_lock);
	return 0;
}

static int destroy_cq(struct cnuas_cq *cq)
{
	int error = ibv_cmd_destroy_cq(ibv_cq_ex_to_cq(&cq->cq));

	if (!error)
		ring_unmap(&cq->ring);
	return destroyed(cq, error);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	RESPONSE(ex_create_cq, rxe_create_cq_resp) response = {};
	struct cnuas_cq *cq;
	int error;

	if ((attr->wc_flags & ~IBV_WC_STANDARD_FLAGS) ||
	    (attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS))
		return made(NULL, EOPNOTSUPP);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	error = ibv_cmd_create_cq_ex(context, attr, &cq->cq, NULL, 0, SIZED(response), 0);
	if (error)
		return made(cq, error);
	error = ring_map(&cq->ring, context, &response.ours.mi);
	if (error)
		ibv_cmd_destroy_cq(ibv_cq_ex_to_cq(&cq->cq));

	pthread_spin_init(&cq->arm_lock, PTHREAD_PROCESS_PRIVATE);
	cq->cq.start_poll = start_poll;
	cq->cq.next_poll = next_poll;
	cq->cq.end_poll = end_poll;
	cq->cq.read_opcode = read_opcode;
	cq->cq.read_vendor_err = read_vendor_err;
	cq->cq.read_byte_len = read_byte_len;
	cq->cq.read_imm_data = read_imm_data;
	cq->cq.read_qp_num = read_qp_num;
	cq->cq.read_src_qp = read_src_qp;
	cq->cq.read_wc_flags = read_wc_flags;
	cq->cq.read_slid = read_slid;
	cq->cq.read_sl = read_sl;
	cq->cq.read_dlid_path_bits = read_dlid_path_bits;
	return made(cq, error);
}

static struct ibv_cq *create_cq(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

static int resize_cq(struct cnuas_cq *cq, int entries)
{
	RESPONSE(resize_cq, rxe_resize_cq_resp) response = {};
	COMMAND(resize_cq) command;
	int error;

	pthread_spin_lock(&cq->ring.lock);
	pthread_spin_lock(&cq->arm_lock);
	error = ibv_cmd_resize_cq(ibv_cq_ex_to_cq(&cq->cq), entries, SIZED(command),
				  SIZED(response));
	if (!error)
		error = ring_map(&cq->ring, cq->cq.context, &response.ours.mi);
	pthread_spin_unlock(&cq->arm_lock);
	pthread_spin_unlock(&cq->ring.lock);
	return error;
}

const operation cq_operations[OP_COUNT] = {
	[OP_CREATE_CQ] = (operation)create_cq,
	[OP_CREATE_CQ_EX] = (operation)create_cq_ex,
	[OP_DESTROY_CQ] = (operation)destroy_cq,
	[OP_POLL_CQ] = (operation)poll_cq,
	[OP_REQ_NOTIFY_CQ] = (operation)req_notify_cq,
	[OP_RESIZE_CQ] = (operation)resize_cq,
};
