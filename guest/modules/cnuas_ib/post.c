// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Posting work, for consumers in the kernel. */
#include "cnuas_ib.h"

/* The slot to fill, or NULL if the queue is full. */
static void *next_slot(struct cnuas_ring *ring)
{
	u32 producer = ring->header->producer;

	if (((producer + 1) & ring->mask) == cnuas_ring_load(ring, &ring->header->consumer))
		return NULL;
	return cnuas_ring_slot(ring, producer);
}

static void publish_slot(struct cnuas_ring *ring)
{
	cnuas_ring_store(ring, &ring->header->producer, ring->header->producer + 1);
}

static void set_buffers(struct rxe_dma_info *dma, const struct ib_sge *list, int count)
{
	int i;

	dma->num_sge = count;
	for (i = 0; i < count; i++)
		dma->sge[i] = (struct rxe_sge){ list[i].addr, list[i].length, list[i].lkey };
}

static int set_inline(struct rxe_dma_info *dma, const struct ib_send_wr *wr, u32 room)
{
	const struct ib_sge *sge;

	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		if (sge->length > room - dma->length)
			return -EINVAL;
		memcpy(dma->inline_data + dma->length, (void *)(uintptr_t)sge->addr, sge->length);
		dma->length += sge->length;
	}
	return 0;
}

static int set_operands(struct rxe_send_wr *to, const struct ib_send_wr *wr, bool datagram)
{
	struct cnuas_mr *mr;

	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		if (!datagram)
			return 0;
		to->wr.ud.ah_num = to_cah(ud_wr(wr)->ah)->number;
		to->wr.ud.remote_qpn = ud_wr(wr)->remote_qpn;
		to->wr.ud.remote_qkey = ud_wr(wr)->remote_qkey;
		to->wr.ud.pkey_index = ud_wr(wr)->pkey_index;
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		to->wr.rdma.remote_addr = rdma_wr(wr)->remote_addr;
		to->wr.rdma.rkey = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		to->wr.atomic.remote_addr = atomic_wr(wr)->remote_addr;
		to->wr.atomic.compare_add = atomic_wr(wr)->compare_add;
		to->wr.atomic.swap = atomic_wr(wr)->swap;
		to->wr.atomic.rkey = atomic_wr(wr)->rkey;
		return 0;
	case IB_WR_REG_MR:
		mr = to_cmr(reg_wr(wr)->mr);
		to->opcode = CNUAS_OPCODE_REGISTER;
		to->wr.mw.rkey = reg_wr(wr)->key;
		to->wr.mw.access = reg_wr(wr)->access;
		to->wr.mw.addr = mr->ibmr.iova;
		to->wr.mw.length = mr->extents_dma;
		to->wr.mw.mr_lkey = mr->extent_count;
		return 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static int post_one_send(struct cnuas_qp *qp, const struct ib_send_wr *wr)
{
	bool datagram = qp->ibqp.qp_type != IB_QPT_RC && qp->ibqp.qp_type != IB_QPT_UC;
	struct rxe_send_wqe *wqe = next_slot(&qp->send.mem->ring);
	int err;

	if (!wqe)
		return -ENOMEM;
	memset(wqe, 0, sizeof(*wqe));
	wqe->wr.wr_id = wr->wr_id;
	wqe->wr.opcode = wr->opcode;
	wqe->wr.send_flags = wr->send_flags;
	wqe->wr.ex.imm_data = wr->ex.imm_data;
	err = set_operands(&wqe->wr, wr, datagram);
	if (err)
		return err;

	/* Consumers leave the list of buffers unset where there is none. */
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		err = 0;
	else if (wr->send_flags & IB_SEND_INLINE)
		err = set_inline(&wqe->dma, wr, qp->cap.max_inline_data);
	else if (wr->num_sge > qp->send.max_sge)
		err = -EINVAL;
	else
		set_buffers(&wqe->dma, wr->sg_list, wr->num_sge);

	if (!err)
		publish_slot(&qp->send.mem->ring);
	return err;
}

/* A program fills the ring itself, and comes here with no request, only to ring. */
static int cnuas_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad_wr)
{
	struct cnuas_qp *qp = to_cqp(ibqp);
	unsigned long flags;
	int err = 0;

	if (READ_ONCE(qp->state) < IB_QPS_RTS || (ibqp->uobject && wr)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->send.lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = post_one_send(qp, wr);
		if (err)
			*bad_wr = wr;
	}
	spin_unlock_irqrestore(&qp->send.lock, flags);

	/* Either the device sees the new work, or we see that it has stopped looking. */
	virt_mb();
	if (READ_ONCE(qp->send.mem->ring.header->doorbell_wanted))
		writel(ibqp->qp_num, function_of(ibqp->device)->doorbell);
	return err;
}

static int post_receives(struct cnuas_queue *queue, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct rxe_recv_wqe *wqe;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&queue->lock, flags);
	for (; wr; wr = wr->next) {
		wqe = next_slot(&queue->mem->ring);
		if (!wqe || wr->num_sge > queue->max_sge) {
			err = wqe ? -EINVAL : -ENOMEM;
			*bad_wr = wr;
			break;
		}
		wqe->wr_id = wr->wr_id;
		set_buffers(&wqe->dma, wr->sg_list, wr->num_sge);
		publish_slot(&queue->mem->ring);
	}
	spin_unlock_irqrestore(&queue->lock, flags);
	return err;
}

static int cnuas_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	struct cnuas_qp *qp = to_cqp(ibqp);

	if (!qp->recv.mem) {
		*bad_wr = wr;
		return -EINVAL;
	}
	return post_receives(&qp->recv, wr, bad_wr);
}

static int cnuas_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			       const struct ib_recv_wr **bad_wr)
{
	return post_receives(&to_csrq(ibsrq)->queue, wr, bad_wr);
}

const struct ib_device_ops cnuas_post_ops = {
	.post_recv = cnuas_post_recv,
	.post_send = cnuas_post_send,
	.post_srq_recv = cnuas_post_srq_recv,
};
