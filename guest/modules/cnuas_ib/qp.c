// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Queue pairs, and what they refer to: shared receive queues, address handles and groups. */
#include "cnuas_ib.h"

static struct cnuas_path path_of(const struct rdma_ah_attr *attr)
{
	struct cnuas_path path = {
		.dlid = rdma_ah_get_dlid(attr),
		.sl = rdma_ah_get_sl(attr),
		.path_bits = rdma_ah_get_path_bits(attr),
		.static_rate = rdma_ah_get_static_rate(attr),
		.port = rdma_ah_get_port_num(attr),
	};

	if (rdma_ah_get_ah_flags(attr) & IB_AH_GRH) {
		path.is_global = 1;
		memcpy(path.dgid, attr->grh.dgid.raw, sizeof(path.dgid));
		path.flow_label = attr->grh.flow_label;
		path.sgid_index = attr->grh.sgid_index;
		path.hop_limit = attr->grh.hop_limit;
		path.traffic_class = attr->grh.traffic_class;
	}
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(path.dmac, attr->roce.dmac, sizeof(path.dmac));
	return path;
}

static void describe_path(struct ib_device *ibdev, struct cnuas_path *path,
			  struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr){ .type = rdma_ah_find_type(ibdev, CNUAS_PORT) };
	rdma_ah_set_dlid(attr, path->dlid);
	rdma_ah_set_sl(attr, path->sl);
	rdma_ah_set_path_bits(attr, path->path_bits);
	rdma_ah_set_static_rate(attr, path->static_rate);
	rdma_ah_set_port_num(attr, path->port);
	if (path->is_global) {
		rdma_ah_set_grh(attr, NULL, path->flow_label, path->sgid_index, path->hop_limit,
				path->traffic_class);
		rdma_ah_set_dgid_raw(attr, path->dgid);
	}
}

static int cnuas_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return cnuas_order(function_of(ibah->device), CNUAS_CMD_DESTROY_AH, to_cah(ibah)->number);
}

static int cnuas_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			   struct ib_udata *udata)
{
	struct cnuas_command cmd = {
		.opcode = CNUAS_CMD_CREATE_AH,
		.ah = { to_cpd(ibah->pd)->number, path_of(attr->ah_attr) },
	};
	int err = cnuas_execute(function_of(ibah->device), &cmd);
	struct rxe_create_ah_resp response = { .ah_num = cmd.number };

	if (err)
		return err;
	to_cah(ibah)->number = cmd.number;
	to_cah(ibah)->path = cmd.ah.path;
	err = cnuas_respond(udata, &response, sizeof(response));
	if (err)
		cnuas_destroy_ah(ibah, 0);
	return err;
}

static int cnuas_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	describe_path(ibah->device, &to_cah(ibah)->path, attr);
	return 0;
}

/* Rounded up as adapters do it, and no further. */
static u32 depth_for(u32 wanted, u32 limit)
{
	return min_t(u32, roundup_pow_of_two(max(wanted, 1U)), limit);
}

static size_t recv_entry_size(u32 max_sge)
{
	return sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge);
}

static struct cnuas_ib_ring *create_srq_ring(struct cnuas_dev *cdev, u32 entries, u32 max_sge,
					     struct ib_udata *udata, struct mminfo *where)
{
	if (!entries || entries > cdev->info.max_srq_wr || max_sge > cdev->info.max_sge)
		return ERR_PTR(-EINVAL);
	return cnuas_ib_ring_create(cdev, depth_for(entries, cdev->info.max_srq_wr),
				    recv_entry_size(max_sge), udata, where);
}

static int cnuas_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct cnuas_ib *dev = to_cdev(ibsrq->device);
	struct cnuas_srq *srq = to_csrq(ibsrq);
	int err = cnuas_order(dev->cdev, CNUAS_CMD_DESTROY_SRQ, srq->number);

	if (err)
		return err;
	cnuas_forget(dev, &dev->srqs, srq->number);
	cnuas_ib_ring_destroy(dev->cdev, srq->queue.mem);
	return 0;
}

static int cnuas_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			    struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_CREATE_SRQ };
	struct cnuas_ib *dev = to_cdev(ibsrq->device);
	struct rxe_create_srq_resp response = {};
	struct cnuas_srq *srq = to_csrq(ibsrq);
	struct cnuas_queue *queue = &srq->queue;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	spin_lock_init(&queue->lock);
	queue->max_sge = max(init->attr.max_sge, 1U);
	queue->mem = create_srq_ring(dev->cdev, init->attr.max_wr, queue->max_sge, udata,
				     &response.mi);
	if (IS_ERR(queue->mem))
		return PTR_ERR(queue->mem);

	cmd.srq = (struct cnuas_srq_spec){ cnuas_ring_spec(&queue->mem->ring),
					   to_cpd(ibsrq->pd)->number, queue->max_sge };
	err = cnuas_execute(dev->cdev, &cmd);
	if (err) {
		cnuas_ib_ring_destroy(dev->cdev, queue->mem);
		return err;
	}
	srq->number = cmd.number;
	response.srq_num = cmd.number;
	init->attr.max_wr = queue->mem->ring.depth;
	init->attr.max_sge = queue->max_sge;

	err = xa_insert(&dev->srqs, srq->number, ibsrq, GFP_KERNEL);
	if (!err)
		err = cnuas_respond(udata, &response, sizeof(response));
	if (err)
		cnuas_destroy_srq(ibsrq, udata);
	return err;
}

static int resize_srq(struct cnuas_srq *srq, u32 entries, struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_RESIZE_SRQ, .number = srq->number };
	struct cnuas_dev *cdev = function_of(srq->ibsrq.device);
	struct rxe_modify_srq_cmd request;
	struct cnuas_ib_ring *mem;
	struct mminfo where = {};
	int err;

	if (udata && (udata->inlen < sizeof(request) ||
		      ib_copy_from_udata(&request, udata, sizeof(request))))
		return -EINVAL;
	mem = create_srq_ring(cdev, entries, srq->queue.max_sge, udata, &where);
	if (IS_ERR(mem))
		return PTR_ERR(mem);
	cmd.srq.ring = cnuas_ring_spec(&mem->ring);
	err = cnuas_queue_replace(cdev, &srq->queue, mem, &cmd);
	if (err || !udata)
		return err;
	/* The command has no response, so the provider says where it wants one. */
	return copy_to_user(u64_to_user_ptr(request.mmap_info_addr), &where, sizeof(where)) ?
	       -EFAULT : 0;
}

static int cnuas_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct cnuas_srq *srq = to_csrq(ibsrq);
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_SRQ_LIMIT, .number = srq->number };
	int err = cnuas_execute(function_of(ibsrq->device), &cmd);

	spin_lock_irq(&srq->queue.lock);
	*attr = (struct ib_srq_attr){ srq->queue.mem->ring.depth, srq->queue.max_sge, cmd.value };
	spin_unlock_irq(&srq->queue.lock);
	return err;
}

static int cnuas_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			    enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct cnuas_srq *srq = to_csrq(ibsrq);
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_SET_SRQ_LIMIT, .number = srq->number };
	struct ib_srq_attr old;
	int err = cnuas_query_srq(ibsrq, &old);

	cmd.value = mask & IB_SRQ_LIMIT ? attr->srq_limit : old.srq_limit;
	if (!err && cmd.value > (mask & IB_SRQ_MAX_WR ? attr->max_wr : old.max_wr))
		err = -EINVAL;
	if (!err && (mask & IB_SRQ_MAX_WR))
		err = resize_srq(srq, attr->max_wr, udata);
	if (!err && (mask & IB_SRQ_LIMIT))
		err = cnuas_execute(function_of(ibsrq->device), &cmd);
	return err;
}

static void wait_for_pollers(struct ib_cq *ibcq)
{
	spin_lock_irq(&to_ccq(ibcq)->queue.lock);
	spin_unlock_irq(&to_ccq(ibcq)->queue.lock);
}

static int cnuas_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct cnuas_ib *dev = to_cdev(ibqp->device);
	struct cnuas_qp *qp = to_cqp(ibqp);
	int err = cnuas_order(dev->cdev, CNUAS_CMD_DESTROY_QP, ibqp->qp_num);

	if (err)
		return err;
	cnuas_forget(dev, &dev->qps, ibqp->qp_num);
	wait_for_pollers(ibqp->send_cq);
	wait_for_pollers(ibqp->recv_cq);
	cnuas_ib_ring_destroy(dev->cdev, qp->recv.mem);
	cnuas_ib_ring_destroy(dev->cdev, qp->send.mem);
	return 0;
}

static int settle_capacities(const struct cnuas_device_info *info, struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;

	if (init->qp_type > IB_QPT_UD || init->create_flags)
		return -EOPNOTSUPP;
	if (init->srq) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	}
	if (!init->send_cq || !init->recv_cq || cap->max_inline_data > info->max_inline_data ||
	    max(cap->max_send_wr, cap->max_recv_wr) > info->max_qp_wr ||
	    max(cap->max_send_sge, cap->max_recv_sge) > info->max_sge)
		return -EINVAL;

	cap->max_send_wr = depth_for(cap->max_send_wr, info->max_qp_wr);
	cap->max_send_sge = max(cap->max_send_sge, 1U);
	/* Inline data takes the place of the list of buffers. */
	cap->max_inline_data = clamp_t(u32, cap->max_send_sge * sizeof(struct rxe_sge),
				       cap->max_inline_data, info->max_inline_data);
	if (!init->srq)
		cap->max_recv_wr = depth_for(cap->max_recv_wr, info->max_qp_wr);
	return 0;
}

static int create_qp_rings(struct cnuas_qp *qp, struct ib_udata *udata,
			   struct rxe_create_qp_resp *response, struct cnuas_qp_spec *spec)
{
	struct cnuas_dev *cdev = function_of(qp->ibqp.device);
	const struct ib_qp_cap *cap = &qp->cap;
	size_t data_size = max_t(size_t, cap->max_inline_data,
				 cap->max_send_sge * sizeof(struct rxe_sge));

	spin_lock_init(&qp->send.lock);
	qp->send.max_sge = cap->max_send_sge;
	qp->send.mem = cnuas_ib_ring_create(cdev, cap->max_send_wr,
					    sizeof(struct rxe_send_wqe) + data_size, udata,
					    &response->sq_mi);
	if (IS_ERR(qp->send.mem))
		return PTR_ERR(qp->send.mem);
	spec->send_ring = cnuas_ring_spec(&qp->send.mem->ring);
	if (spec->srq)
		return 0;

	spin_lock_init(&qp->recv.lock);
	qp->recv.max_sge = cap->max_recv_sge;
	qp->recv.mem = cnuas_ib_ring_create(cdev, cap->max_recv_wr,
					    recv_entry_size(cap->max_recv_sge), udata,
					    &response->rq_mi);
	if (IS_ERR(qp->recv.mem))
		return PTR_ERR(qp->recv.mem);
	spec->recv_ring = cnuas_ring_spec(&qp->recv.mem->ring);
	return 0;
}

static int cnuas_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
			   struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_CREATE_QP };
	struct cnuas_ib *dev = to_cdev(ibqp->device);
	struct rxe_create_qp_resp response = {};
	struct cnuas_qp *qp = to_cqp(ibqp);
	int err = settle_capacities(&dev->cdev->info, init);

	if (err)
		return err;
	qp->cap = init->cap;
	qp->sig_type = init->sq_sig_type;
	cmd.qp = (struct cnuas_qp_spec){
		.pd = to_cpd(ibqp->pd)->number,
		.send_cq = to_ccq(init->send_cq)->number,
		.recv_cq = to_ccq(init->recv_cq)->number,
		.srq = init->srq ? to_csrq(init->srq)->number : 0,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.max_inline_data = qp->cap.max_inline_data,
		.type = init->qp_type,
		.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR,
		.privileged = !udata,
	};
	err = create_qp_rings(qp, udata, &response, &cmd.qp);
	if (!err)
		err = cnuas_execute(dev->cdev, &cmd);
	if (err) {
		cnuas_ib_ring_destroy(dev->cdev, qp->recv.mem);
		cnuas_ib_ring_destroy(dev->cdev, qp->send.mem);
		return err;
	}
	ibqp->qp_num = cmd.number;

	err = xa_insert(&dev->qps, ibqp->qp_num, ibqp, GFP_KERNEL);
	if (!err)
		err = cnuas_respond(udata, &response, sizeof(response));
	if (err)
		cnuas_destroy_qp(ibqp, udata);
	return err;
}

/* The fields that have the same name and meaning on both sides. */
#define COPY_QP_ATTRIBUTES(target, source) do {			\
	typeof(target) to = (target);				\
	typeof(source) from = (source);				\
								\
	to->qp_state = from->qp_state;				\
	to->cur_qp_state = from->cur_qp_state;			\
	to->path_mtu = from->path_mtu;				\
	to->path_mig_state = from->path_mig_state;		\
	to->qkey = from->qkey;					\
	to->rq_psn = from->rq_psn;				\
	to->sq_psn = from->sq_psn;				\
	to->dest_qp_num = from->dest_qp_num;			\
	to->qp_access_flags = from->qp_access_flags;		\
	to->pkey_index = from->pkey_index;			\
	to->en_sqd_async_notify = from->en_sqd_async_notify;	\
	to->sq_draining = from->sq_draining;			\
	to->max_rd_atomic = from->max_rd_atomic;		\
	to->max_dest_rd_atomic = from->max_dest_rd_atomic;	\
	to->min_rnr_timer = from->min_rnr_timer;		\
	to->port_num = from->port_num;				\
	to->timeout = from->timeout;				\
	to->retry_cnt = from->retry_cnt;			\
	to->rnr_retry = from->rnr_retry;			\
} while (0)

static int cnuas_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_MODIFY_QP, .number = ibqp->qp_num };
	struct cnuas_qp *qp = to_cqp(ibqp);
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	COPY_QP_ATTRIBUTES(&cmd.qp_attr, attr);
	cmd.qp_attr.mask = mask;
	if (mask & IB_QP_AV)
		cmd.qp_attr.path = path_of(&attr->ah_attr);
	/* QP0 and QP1 are given their port at creation, and are otherwise UD. */
	if (ibqp->qp_type <= IB_QPT_GSI && (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_INIT) {
		cmd.qp_attr.mask |= IB_QP_PORT;
		cmd.qp_attr.port_num = CNUAS_PORT;
	}

	err = cnuas_execute(function_of(ibqp->device), &cmd);
	if (!err && (mask & IB_QP_STATE))
		WRITE_ONCE(qp->state, attr->qp_state);
	return err;
}

static int cnuas_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_qp_init_attr *init)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_QP, .number = ibqp->qp_num };
	struct cnuas_qp *qp = to_cqp(ibqp);
	int err = cnuas_execute(function_of(ibqp->device), &cmd);

	if (err)
		return err;
	*attr = (struct ib_qp_attr){ .cap = qp->cap };
	COPY_QP_ATTRIBUTES(attr, &cmd.qp_attr);
	describe_path(ibqp->device, &cmd.qp_attr.path, &attr->ah_attr);
	*init = (struct ib_qp_init_attr){
		.event_handler = ibqp->event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->sig_type,
		.qp_type = ibqp->qp_type,
		.port_num = CNUAS_PORT,
	};
	return 0;
}

static int change_group(struct ib_qp *ibqp, u32 opcode, const union ib_gid *gid, u16 lid)
{
	struct cnuas_command cmd = { .opcode = opcode, .number = ibqp->qp_num, .group.lid = lid };

	memcpy(cmd.group.gid, gid->raw, sizeof(cmd.group.gid));
	return cnuas_execute(function_of(ibqp->device), &cmd);
}

static int cnuas_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return change_group(ibqp, CNUAS_CMD_ATTACH_GROUP, gid, lid);
}

static int cnuas_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return change_group(ibqp, CNUAS_CMD_DETACH_GROUP, gid, lid);
}

const struct ib_device_ops cnuas_qp_ops = {
	.attach_mcast = cnuas_attach_mcast,
	.create_ah = cnuas_create_ah,
	.create_qp = cnuas_create_qp,
	.create_srq = cnuas_create_srq,
	.create_user_ah = cnuas_create_ah,
	.destroy_ah = cnuas_destroy_ah,
	.destroy_qp = cnuas_destroy_qp,
	.destroy_srq = cnuas_destroy_srq,
	.detach_mcast = cnuas_detach_mcast,
	.modify_qp = cnuas_modify_qp,
	.modify_srq = cnuas_modify_srq,
	.query_ah = cnuas_query_ah,
	.query_qp = cnuas_query_qp,
	.query_srq = cnuas_query_srq,

	INIT_RDMA_OBJ_SIZE(ib_ah, cnuas_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_qp, cnuas_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_srq, cnuas_srq, ibsrq),
};
