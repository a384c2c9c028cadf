// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Queue pairs and shared receive queues, and posting receives to them. */
#include "provider.h"

#define UD_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS (UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_BIND_MW | \
		       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_LOCAL_INV)
#define RC_OPERATIONS (UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND_WITH_INV | \
		       IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | \
		       IBV_QP_EX_WITH_ATOMIC_WRITE)
#define QP_ATTRIBUTES (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
		       IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

struct cnuas_srq {
	struct ibv_srq srq;
	struct ring ring;
};

static int post_receives(struct ring *ring, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct rxe_recv_wqe *wqe;
	int error = 0;
	uint32_t next;

	pthread_spin_lock(&ring->lock);
	for (next = ring->header->producer; wr; wr = wr->next, next = ring_after(ring, next)) {
		if (ring_is_full_at(ring, next))
			error = ENOMEM;
		else if ((uint32_t)wr->num_sge > ring->max_sge)
			error = EINVAL;
		if (error) {
			*bad_wr = wr;
			break;
		}
		wqe = ring_slot(ring, next);
		wqe->wr_id = wr->wr_id;
		wqe->dma.num_sge = wr->num_sge;
		memcpy(wqe->dma.sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	}
	__atomic_store_n(&ring->header->producer, next, __ATOMIC_RELEASE);
	pthread_spin_unlock(&ring->lock);
	return error;
}

static int post_recv(struct cnuas_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (qp->recv.header && qp->base.qp.qp_base.state != IBV_QPS_RESET)
		return post_receives(&qp->recv, wr, bad_wr);
	*bad_wr = wr;
	return EINVAL;
}

static int post_srq_recv(struct cnuas_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post_receives(&srq->ring, wr, bad_wr);
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	RESPONSE(create_srq, rxe_create_srq_resp) response = {};
	struct cnuas_srq *srq = calloc(1, sizeof(*srq));
	COMMAND(create_srq) command;
	int error;

	if (!srq)
		return NULL;
	error = ibv_cmd_create_srq(pd, &srq->srq, init, SIZED(command), SIZED(response));
	if (error)
		return made(srq, error);
	srq->ring.max_sge = init->attr.max_sge;
	error = ring_map(&srq->ring, pd->context, &response.ours.mi);
	if (error)
		ibv_cmd_destroy_srq(&srq->srq);
	return made(srq, error);
}

static int modify_srq(struct cnuas_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct mminfo where = {};
	struct {
		COMMAND(modify_srq) core;
		struct rxe_modify_srq_cmd ours;
	} command = { .ours.mmap_info_addr = (uintptr_t)&where };
	int error;

	pthread_spin_lock(&srq->ring.lock);
	error = ibv_cmd_modify_srq(&srq->srq, attr, mask, SIZED(command));
	if (!error && (mask & IBV_SRQ_MAX_WR))
		error = ring_map(&srq->ring, srq->srq.context, &where);
	pthread_spin_unlock(&srq->ring.lock);
	return error;
}

static int query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	COMMAND(query_srq) command;

	return ibv_cmd_query_srq(srq, attr, SIZED(command));
}

static int destroy_srq(struct cnuas_srq *srq)
{
	int error = ibv_cmd_destroy_srq(&srq->srq);

	if (!error)
		ring_unmap(&srq->ring);
	return destroyed(srq, error);
}

static int destroy_qp(struct cnuas_qp *qp)
{
	int error = ibv_cmd_destroy_qp(&qp->base.qp.qp_base);

	if (!error) {
		ring_unmap(&qp->send);
		ring_unmap(&qp->recv);
	}
	return destroyed(qp, error);
}

static uint64_t operations_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_RC)
		return RC_OPERATIONS;
	return type == IBV_QPT_UC ? UC_OPERATIONS : UD_OPERATIONS;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	bool extended = init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	RESPONSE(ex_create_qp, rxe_create_qp_resp) response = {};
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr extension;
		struct ib_uverbs_ex_create_qp body;
	} command = {};
	struct cnuas_qp *qp;
	int error;

	if ((init->comp_mask & ~QP_ATTRIBUTES) ||
	    (extended && (init->send_ops_flags & ~operations_of(init->qp_type))))
		return made(NULL, EOPNOTSUPP);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	error = ibv_cmd_create_qp_ex2(context, &qp->base, init, SIZED(command), SIZED(response));
	if (error)
		return made(qp, error);

	error = ring_map(&qp->send, context, &response.ours.sq_mi);
	if (!error && !init->srq)
		error = ring_map(&qp->recv, context, &response.ours.rq_mi);
	if (error) {
		destroy_qp(qp);
		return made(NULL, error);
	}
	qp->send.max_sge = init->cap.max_send_sge;
	qp->recv.max_sge = init->cap.max_recv_sge;
	qp->max_inline = init->cap.max_inline_data;
	set_builders(&qp->base.qp);
	if (extended)
		qp->base.flags |= QP_IS_EXTENDED;
	return &qp->base.qp.qp_base;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.cap = init->cap,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = create_qp_ex(pd->context, &extended);

	init->cap = extended.cap;
	return qp;
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	COMMAND(modify_qp) command = {};

	return ibv_cmd_modify_qp(qp, attr, mask, SIZED(command));
}

static int query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init)
{
	COMMAND(query_qp) command = {};

	return ibv_cmd_query_qp(qp, attr, mask, init, SIZED(command));
}

const operation queue_operations[OP_COUNT] = {
	[OP_ATTACH_MCAST] = (operation)ibv_cmd_attach_mcast,
	[OP_CREATE_QP] = (operation)create_qp,
	[OP_CREATE_QP_EX] = (operation)create_qp_ex,
	[OP_CREATE_SRQ] = (operation)create_srq,
	[OP_DESTROY_QP] = (operation)destroy_qp,
	[OP_DESTROY_SRQ] = (operation)destroy_srq,
	[OP_DETACH_MCAST] = (operation)ibv_cmd_detach_mcast,
	[OP_MODIFY_QP] = (operation)modify_qp,
	[OP_MODIFY_SRQ] = (operation)modify_srq,
	[OP_POST_RECV] = (operation)post_recv,
	[OP_POST_SRQ_RECV] = (operation)post_srq_recv,
	[OP_QUERY_QP] = (operation)query_qp,
	[OP_QUERY_SRQ] = (operation)query_srq,
};
