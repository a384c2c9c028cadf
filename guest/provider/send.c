// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/*
 * Posting sends.  The builders of ibv_wr_post(3) write the entries, and
 * ibv_post_send() goes through them too.  After an error they do nothing.
 */
#include "provider.h"

#define to_qp(ibqp) ((struct cnuas_qp *)(ibqp))

static void wr_start(struct ibv_qp_ex *ibqp)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	pthread_spin_lock(&qp->send.lock);
	qp->next = qp->send.header->producer;
	qp->error = ibqp->qp_base.state < IBV_QPS_RTS ? EINVAL : 0;
}

static void wr_abort(struct ibv_qp_ex *ibqp)
{
	pthread_spin_unlock(&to_qp(ibqp)->send.lock);
}

static void publish(struct cnuas_qp *qp, uint32_t producer)
{
	struct ibv_qp *ibqp = &qp->base.qp.qp_base;
	struct cnuas_context *context = (void *)verbs_get_ctx(ibqp->context);

	/* In one order with the load: the device sees the work, or we see that it is not looking. */
	__atomic_store_n(&qp->send.header->producer, producer, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&qp->send.header->doorbell_wanted, __ATOMIC_SEQ_CST))
		__atomic_store_n(context->doorbell, ibqp->qp_num, __ATOMIC_RELEASE);
}

static int wr_complete(struct ibv_qp_ex *ibqp)
{
	int error = to_qp(ibqp)->error;

	if (!error)
		publish(to_qp(ibqp), to_qp(ibqp)->next);
	wr_abort(ibqp);
	return error;
}

/* The next entry, or NULL after an error. */
static struct rxe_send_wr *begin(struct ibv_qp_ex *ibqp, enum ibv_wr_opcode opcode,
				 uint32_t immediate_or_key)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	if (!qp->error && ring_is_full_at(&qp->send, qp->next))
		qp->error = ENOMEM;
	if (qp->error)
		return NULL;
	qp->wqe = ring_slot(&qp->send, qp->next);
	qp->next = ring_after(&qp->send, qp->next);
	qp->wqe->wr.wr_id = ibqp->wr_id;
	qp->wqe->wr.opcode = opcode;
	/* A length without buffers is what marks an entry as inline. */
	qp->wqe->wr.send_flags = ibqp->wr_flags & ~IBV_SEND_INLINE;
	qp->wqe->wr.ex.invalidate_rkey = immediate_or_key;
	qp->wqe->dma.length = 0;
	qp->wqe->dma.num_sge = 0;
	return &qp->wqe->wr;
}

static void begin_rdma(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, uint32_t rkey,
		       uint64_t address, __be32 immediate)
{
	struct rxe_send_wr *wr = begin(qp, opcode, immediate);

	if (!wr)
		return;
	wr->wr.rdma.rkey = rkey;
	wr->wr.rdma.remote_addr = address;
}

static void begin_atomic(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, uint32_t rkey,
			 uint64_t address, uint64_t compare_or_add, uint64_t swap)
{
	struct rxe_send_wr *wr = begin(qp, opcode, 0);

	if (!wr)
		return;
	wr->wr.atomic.rkey = rkey;
	wr->wr.atomic.remote_addr = address;
	wr->wr.atomic.compare_add = compare_or_add;
	wr->wr.atomic.swap = swap;
}

static void wr_send(struct ibv_qp_ex *qp)
{
	begin(qp, IBV_WR_SEND, 0);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	begin(qp, IBV_WR_SEND_WITH_IMM, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	begin(qp, IBV_WR_SEND_WITH_INV, rkey);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	begin(qp, IBV_WR_LOCAL_INV, rkey);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin_rdma(qp, IBV_WR_RDMA_READ, rkey, address, 0);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	begin_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, immediate);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	begin_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t add)
{
	begin_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add, 0);
}

static void wr_atomic_write(struct ibv_qp_ex *ibqp, uint32_t rkey, uint64_t address,
			    const void *value)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	begin_rdma(ibqp, IBV_WR_ATOMIC_WRITE, rkey, address, 0);
	if (qp->error)
		return;
	qp->wqe->dma.length = sizeof(uint64_t);
	memcpy(qp->wqe->dma.inline_data, value, sizeof(uint64_t));
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct rxe_send_wr *wr = begin(qp, IBV_WR_BIND_MW, 0);

	if (!wr)
		return;
	wr->wr.mw.mw_rkey = mw->rkey;
	wr->wr.mw.rkey = rkey;
	wr->wr.mw.mr_lkey = info->mr ? info->mr->lkey : 0;
	wr->wr.mw.addr = info->addr;
	wr->wr.mw.length = info->length;
	wr->wr.mw.access = info->mw_access_flags;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah, uint32_t number,
			   uint32_t qkey)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	if (!qp->error && !ah)
		qp->error = EINVAL;
	if (qp->error)
		return;
	qp->wqe->wr.wr.ud.ah_num = ((struct cnuas_ah *)ah)->number;
	qp->wqe->wr.wr.ud.remote_qpn = number;
	qp->wqe->wr.wr.ud.remote_qkey = qkey;
}

static void wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count, const struct ibv_sge *list)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	if (!qp->error && count > qp->send.max_sge)
		qp->error = EINVAL;
	if (qp->error)
		return;
	qp->wqe->dma.num_sge = count;
	memcpy(qp->wqe->dma.sge, list, count * sizeof(*list));
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	wr_set_sge_list(qp, 1, &(struct ibv_sge){ address, length, lkey });
}

/* It appends, which also serves for lists. */
static void wr_set_inline_data(struct ibv_qp_ex *ibqp, void *bytes, size_t length)
{
	struct cnuas_qp *qp = to_qp(ibqp);

	if (!qp->error && length > qp->max_inline - qp->wqe->dma.length)
		qp->error = EINVAL;
	if (qp->error)
		return;
	memcpy(qp->wqe->dma.inline_data + qp->wqe->dma.length, bytes, length);
	qp->wqe->dma.length += length;
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *list)
{
	for (size_t i = 0; i < count; i++)
		wr_set_inline_data(qp, list[i].addr, list[i].length);
}

void set_builders(struct ibv_qp_ex *qp)
{
	qp->wr_abort = wr_abort;
	qp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
	qp->wr_atomic_write = wr_atomic_write;
	qp->wr_bind_mw = wr_bind_mw;
	qp->wr_complete = wr_complete;
	qp->wr_local_inv = wr_local_inv;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_send_inv = wr_send_inv;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_start = wr_start;
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	switch (wr->opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_SEND_WITH_INV:
		begin(qp, wr->opcode, wr->imm_data);
		if (qp->qp_base.qp_type == IBV_QPT_UD)
			wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		begin_atomic(qp, wr->opcode, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
			     wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	case IBV_WR_BIND_MW:
		return wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	case IBV_WR_LOCAL_INV:
		return wr_local_inv(qp, wr->invalidate_rkey);
	default:
		begin_rdma(qp, wr->opcode, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	}

	if (!(wr->send_flags & IBV_SEND_INLINE))
		return wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	for (int i = 0; i < wr->num_sge; i++)
		wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
}

/* Unlike a batch of builders, this posts the requests before the one that fails. */
static int post_send(struct cnuas_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	uint32_t built;
	int error;

	wr_start(&qp->base.qp);
	for (built = qp->next; wr; wr = wr->next, built = qp->next) {
		build(&qp->base.qp, wr);
		if (qp->error) {
			*bad_wr = wr;
			break;
		}
	}
	error = qp->error;
	publish(qp, built);
	wr_abort(&qp->base.qp);
	return error;
}

static int bind_mw(struct cnuas_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad_wr, wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int error = EINVAL;

	if (!(bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED))
		error = post_send(qp, &wr, &bad_wr);
	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

const operation send_operations[OP_COUNT] = {
	[OP_BIND_MW] = (operation)bind_mw,
	[OP_POST_SEND] = (operation)post_send,
};
