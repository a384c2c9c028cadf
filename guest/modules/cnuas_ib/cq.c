// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Completion queues. */
#include "cnuas_ib.h"

/* IBV_WC_WITH_INV.  The kernel's own flag is another bit. */
#define DEVICE_WC_WITH_INVALIDATE BIT(3)

static struct cnuas_ib_ring *create_ring(struct cnuas_dev *cdev, u32 entries,
					 struct ib_udata *udata, struct mminfo *where)
{
	if (!entries || entries > cdev->info.max_cqe)
		return ERR_PTR(-EINVAL);
	entries = min_t(u32, roundup_pow_of_two(entries + 1) - 1, cdev->info.max_cqe);
	return cnuas_ib_ring_create(cdev, entries, sizeof(struct ib_uverbs_wc), udata, where);
}

static int cnuas_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct cnuas_ib *dev = to_cdev(ibcq->device);
	struct cnuas_cq *cq = to_ccq(ibcq);
	int err = cnuas_order(dev->cdev, CNUAS_CMD_DESTROY_CQ, cq->number);

	if (err)
		return err;
	cnuas_forget(dev, &dev->cqs, cq->number);
	cnuas_ib_ring_destroy(dev->cdev, cq->queue.mem);
	return 0;
}

static int cnuas_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			   struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_CREATE_CQ };
	struct cnuas_ib *dev = to_cdev(ibcq->device);
	struct rxe_create_cq_resp response = {};
	struct cnuas_cq *cq = to_ccq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	spin_lock_init(&cq->queue.lock);
	cq->queue.mem = create_ring(dev->cdev, attr->cqe, udata, &response.mi);
	if (IS_ERR(cq->queue.mem))
		return PTR_ERR(cq->queue.mem);

	cmd.rings[0] = cnuas_ring_spec(&cq->queue.mem->ring);
	err = cnuas_execute(dev->cdev, &cmd);
	if (err) {
		cnuas_ib_ring_destroy(dev->cdev, cq->queue.mem);
		return err;
	}
	cq->number = cmd.number;
	ibcq->cqe = cq->queue.mem->ring.depth;

	err = xa_insert(&dev->cqs, cq->number, ibcq, GFP_KERNEL);
	if (!err)
		err = cnuas_respond(udata, &response, sizeof(response));
	if (err)
		cnuas_destroy_cq(ibcq, udata);
	return err;
}

static int count_waiting(struct cnuas_queue *queue)
{
	struct cnuas_ring *ring;
	int count;

	spin_lock_irq(&queue->lock);
	ring = &queue->mem->ring;
	count = READ_ONCE(ring->header->producer) - READ_ONCE(ring->header->consumer);
	count &= ring->mask;
	spin_unlock_irq(&queue->lock);
	return count;
}

static int cnuas_resize_cq(struct ib_cq *ibcq, int entries, struct ib_udata *udata)
{
	struct cnuas_dev *cdev = function_of(ibcq->device);
	struct cnuas_cq *cq = to_ccq(ibcq);
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_RESIZE_CQ, .number = cq->number };
	struct rxe_resize_cq_resp response = {};
	struct cnuas_ib_ring *mem;
	int err;

	/* The device would check only against the size after rounding up. */
	if (entries < count_waiting(&cq->queue))
		return -EINVAL;
	mem = create_ring(cdev, entries, udata, &response.mi);
	if (IS_ERR(mem))
		return PTR_ERR(mem);
	cmd.rings[0] = cnuas_ring_spec(&mem->ring);
	err = cnuas_queue_replace(cdev, &cq->queue, mem, &cmd);
	if (err)
		return err;
	ibcq->cqe = cmd.rings[0].depth;
	return cnuas_respond(udata, &response, sizeof(response));
}

static void translate(const struct ib_uverbs_wc *entry, struct ib_qp *qp, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = entry->wr_id,
		.status = entry->status,
		.opcode = entry->opcode == CNUAS_OPCODE_REGISTER ? IB_WC_REG_MR : entry->opcode,
		.byte_len = entry->byte_len,
		.qp = qp,
		.ex.imm_data = entry->ex.imm_data,
		.src_qp = entry->src_qp,
		.slid = entry->slid,
		.wc_flags = entry->wc_flags & (IB_WC_GRH | IB_WC_WITH_IMM),
		.pkey_index = entry->pkey_index,
		.sl = entry->sl,
		.dlid_path_bits = entry->dlid_path_bits,
		.port_num = CNUAS_PORT,
	};
	if (entry->wc_flags & DEVICE_WC_WITH_INVALIDATE)
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
}

static int cnuas_poll_cq(struct ib_cq *ibcq, int most, struct ib_wc *wc)
{
	struct cnuas_queue *queue = &to_ccq(ibcq)->queue;
	const struct ib_uverbs_wc *entry;
	struct cnuas_ring *ring;
	unsigned long flags;
	struct ib_qp *qp;
	int polled = 0;
	u32 next, end;

	spin_lock_irqsave(&queue->lock, flags);
	ring = &queue->mem->ring;
	end = cnuas_ring_load(ring, &ring->header->producer);
	for (next = ring->header->consumer; polled < most && (next & ring->mask) != end; next++) {
		entry = cnuas_ring_slot(ring, next);
		/* What a destroyed queue pair has left is skipped. */
		qp = xa_load(&to_cdev(ibcq->device)->qps, entry->qp_num);
		if (qp)
			translate(entry, qp, &wc[polled++]);
	}
	cnuas_ring_store(ring, &ring->header->consumer, next);
	spin_unlock_irqrestore(&queue->lock, flags);
	return polled;
}

static int cnuas_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags wanted)
{
	struct cnuas_queue *queue = &to_ccq(ibcq)->queue;
	struct cnuas_ring_header *header;
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&queue->lock, flags);
	header = queue->mem->ring.header;
	cnuas_ring_arm((wanted & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED ?
		       &header->arm_solicited : &header->arm_any);
	missed = READ_ONCE(header->producer) != READ_ONCE(header->consumer);
	spin_unlock_irqrestore(&queue->lock, flags);
	return missed && (wanted & IB_CQ_REPORT_MISSED_EVENTS);
}

const struct ib_device_ops cnuas_cq_ops = {
	.create_cq = cnuas_create_cq,
	.destroy_cq = cnuas_destroy_cq,
	.poll_cq = cnuas_poll_cq,
	.req_notify_cq = cnuas_req_notify_cq,
	.resize_cq = cnuas_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, cnuas_cq, ibcq),
};
