// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* What the device and its port say about themselves. */
#include <linux/if_vlan.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

#include "cnuas_ib.h"

#define EIGHT_VIRTUAL_LANES 4

static int cnuas_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	const struct cnuas_device_info *info = &function_of(ibdev)->info;

	*attr = (struct ib_device_attr){
		.fw_ver = (u64)CNUAS_VNIC_VERSION << 32,
		.sys_image_guid = ibdev->node_guid,
		.max_mr_size = U64_MAX,
		.page_size_cap = ~(u64)(SZ_4K - 1),
		.vendor_id = info->oui,
		.vendor_part_id = info->part_id,
		.max_qp = info->max_qp,
		.max_qp_wr = info->max_qp_wr,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
			IB_DEVICE_UD_AV_PORT_ENFORCE | IB_DEVICE_CURR_QP_STATE_MOD |
			IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
			IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SRQ_RESIZE | IB_DEVICE_MEM_WINDOW |
			IB_DEVICE_MEM_WINDOW_TYPE_2B | IB_DEVICE_MEM_MGT_EXTENSIONS,
		.max_send_sge = info->max_sge,
		.max_recv_sge = info->max_sge,
		.max_sge_rd = info->max_sge,
		.max_cq = info->max_cq,
		.max_cqe = info->max_cqe,
		.max_mr = info->max_mr,
		.max_pd = info->max_pd,
		.max_qp_rd_atom = info->max_rd_atomic,
		.max_res_rd_atom = info->max_rd_atomic * info->max_qp,
		.max_qp_init_rd_atom = info->max_rd_atomic,
		.atomic_cap = IB_ATOMIC_HCA,
		.max_mw = info->max_mr,
		.max_mcast_grp = info->max_groups,
		.max_mcast_qp_attach = info->max_qps_per_group,
		.max_total_mcast_qp_attach = info->max_groups * info->max_qps_per_group,
		.max_ah = info->max_ah,
		.max_srq = info->max_srq,
		.max_srq_wr = info->max_srq_wr,
		.max_srq_sge = info->max_sge,
		.max_fast_reg_page_list_len = CNUAS_MAX_FAST_EXTENTS,
		.max_pkeys = info->infiniband ? CNUAS_PKEYS : 1,
		.local_ca_ack_delay = info->ack_delay,
	};
	return 0;
}

static int cnuas_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_PORT };
	struct cnuas_dev *cdev = function_of(ibdev);
	int err = cnuas_execute(cdev, &cmd);

	if (err)
		return err;
	attr->state = cmd.port.state;
	attr->phys_state = cmd.port.link_up ? IB_PORT_PHYS_STATE_LINK_UP :
					      IB_PORT_PHYS_STATE_POLLING;
	attr->max_mtu = cdev->info.max_mtu;
	attr->active_mtu = cmd.port.active_mtu;
	attr->max_msg_sz = cdev->info.max_message;
	attr->bad_pkey_cntr = cmd.port.bad_pkeys;
	attr->qkey_viol_cntr = cmd.port.bad_qkeys;
	attr->pkey_tbl_len = cmd.port.pkey_count;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	if (cdev->netdev) {
		attr->active_mtu = clamp(iboe_get_mtu(cdev->netdev->mtu), IB_MTU_256,
					 attr->active_mtu);
		attr->port_cap_flags = IB_PORT_CM_SUP;
		attr->ip_gids = true;
		attr->gid_tbl_len = CNUAS_GIDS;
		return 0;
	}
	attr->port_cap_flags = cmd.port.capabilities;
	attr->gid_tbl_len = 1;
	attr->lid = cmd.port.lid;
	attr->lmc = cmd.port.lmc;
	attr->sm_lid = cmd.port.sm_lid;
	attr->sm_sl = cmd.port.sm_sl;
	attr->subnet_timeout = cmd.port.subnet_timeout;
	attr->max_vl_num = EIGHT_VIRTUAL_LANES;
	return 0;
}

static int cnuas_get_port_immutable(struct ib_device *ibdev, u32 port,
				    struct ib_port_immutable *immutable)
{
	bool infiniband = function_of(ibdev)->info.infiniband;

	immutable->core_cap_flags = infiniband ? RDMA_CORE_PORT_IBA_IB :
						 RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->pkey_tbl_len = infiniband ? CNUAS_PKEYS : 1;
	immutable->gid_tbl_len = infiniband ? 1 : CNUAS_GIDS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer cnuas_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return function_of(ibdev)->netdev ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

/* Of the capability bits only IsSM can change; the port always offers a connection manager. */
static int cnuas_modify_port(struct ib_device *ibdev, u32 port, int mask,
			     struct ib_port_modify *change)
{
	u32 changed = change->set_port_cap_mask | change->clr_port_cap_mask;
	struct cnuas_command cmd = {
		.opcode = CNUAS_CMD_SET_MANAGER,
		.value = change->set_port_cap_mask & IB_PORT_SM,
	};

	if (mask)
		return -EOPNOTSUPP;
	return changed & IB_PORT_SM ? cnuas_execute(function_of(ibdev), &cmd) : 0;
}

static int cnuas_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_PORT };
	int err = cnuas_execute(function_of(ibdev), &cmd);

	if (err)
		return err;
	if (index >= cmd.port.pkey_count)
		return -EINVAL;
	*pkey = cmd.port.pkeys[index];
	return 0;
}

static int cnuas_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_PORT };
	int err = cnuas_execute(function_of(ibdev), &cmd);

	gid->global.subnet_prefix = cpu_to_be64(cmd.port.gid_prefix);
	gid->global.interface_id = ibdev->node_guid;
	return err;
}

static int cnuas_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_SET_GID, .number = attr->index };
	u16 vlan;
	int err = rdma_read_gid_l2_fields(attr, &vlan, NULL);

	if (err)
		return err;
	/* The device tags no frames. */
	if (vlan < VLAN_N_VID)
		return -EOPNOTSUPP;
	memcpy(cmd.group.gid, attr->gid.raw, sizeof(cmd.group.gid));
	return cnuas_execute(function_of(attr->device), &cmd);
}

static int cnuas_del_gid(const struct ib_gid_attr *attr, void **context)
{
	return cnuas_order(function_of(attr->device), CNUAS_CMD_SET_GID, attr->index);
}

/* The device answers such requests from the wire itself, so these are local. */
static int cnuas_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
			     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			     size_t *out_size, u16 *out_pkey_index)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_LOCAL_MAD };
	const struct ib_mad_hdr *header = &in->mad_hdr;
	bool subnet = header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		      header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool ours = subnet ? header->attr_id != IB_SMP_ATTR_SM_INFO :
			     header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;

	if (!ours || (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET))
		return IB_MAD_RESULT_SUCCESS;
	if (function_of(ibdev)->netdev)
		return IB_MAD_RESULT_FAILURE;

	memcpy(cmd.mad, in, sizeof(cmd.mad));
	if (cnuas_execute(function_of(ibdev), &cmd))
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	memcpy(out, cmd.mad, sizeof(cmd.mad));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static struct rdma_hw_stats *cnuas_alloc_hw_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(to_cdev(ibdev)->counter_names,
					  function_of(ibdev)->info.counters,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int cnuas_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			      int index)
{
	int i;

	for (i = 0; i < stats->num_counters; i++)
		stats->value[i] = cnuas_read_counter(function_of(ibdev), i);
	return stats->num_counters;
}

const struct ib_device_ops cnuas_port_ops = {
	.add_gid = cnuas_add_gid,
	.alloc_hw_port_stats = cnuas_alloc_hw_port_stats,
	.del_gid = cnuas_del_gid,
	.get_hw_stats = cnuas_get_hw_stats,
	.get_link_layer = cnuas_get_link_layer,
	.get_port_immutable = cnuas_get_port_immutable,
	.modify_port = cnuas_modify_port,
	.process_mad = cnuas_process_mad,
	.query_device = cnuas_query_device,
	.query_gid = cnuas_query_gid,
	.query_pkey = cnuas_query_pkey,
	.query_port = cnuas_query_port,
};
