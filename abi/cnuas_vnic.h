/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/*
 * The cnuas-vnic PCI function: its registers, rings and commands.  The device,
 * the drivers and the verbs provider all use this file; docs/vnic.md explains
 * it.  Everything is little-endian.
 */
#ifndef CNUAS_VNIC_H
#define CNUAS_VNIC_H

#include <linux/types.h>

/* From the range that QEMU keeps for local experiments. */
#define CNUAS_PCI_VENDOR	0x1af4
#define CNUAS_PCI_DEVICE_VNIC	0x10f0
#define CNUAS_VNIC_VERSION	1

enum cnuas_bar {
	CNUAS_BAR_REGISTERS,
	/* One page, which programs may map.  Write a queue pair's number. */
	CNUAS_BAR_DOORBELL,
};

enum cnuas_vector {
	CNUAS_VECTOR_LINK,
	CNUAS_VECTOR_NET,
	CNUAS_VECTOR_ASYNC,
	CNUAS_VECTOR_COMPLETION,
	CNUAS_VECTORS,
};

/* Each is 32 bits wide. */
enum cnuas_register {
	CNUAS_REG_VERSION	= 0x00,
	CNUAS_REG_LINK_UP	= 0x04,
	CNUAS_REG_RESET		= 0x08,
	CNUAS_REG_CMD_BASE_LOW	= 0x10,
	CNUAS_REG_CMD_BASE_HIGH	= 0x14,
	CNUAS_REG_CMD_PRODUCER	= 0x18,
	CNUAS_REG_CMD_CONSUMER	= 0x1c,
	CNUAS_REG_TX_DOORBELL	= 0x20,
};

#define CNUAS_CMD_SLOTS		8
#define CNUAS_GIDS		16
#define CNUAS_PKEYS		32
#define CNUAS_MAX_EXTENTS	(1 << 18)
#define CNUAS_MAX_FAST_EXTENTS	512
#define CNUAS_MAX_MTU		9000

/* A run of guest memory. */
struct cnuas_extent {
	__u64 address;
	__u64 length;
};

/* Where an array of them is. */
struct cnuas_extents {
	__u64 address;
	__u32 count;
	__u32 reserved;
};

/*
 * Every ring begins with this, which the device writes when it takes the ring.
 * It is struct rxe_queue_buf, with some of the padding put to use.  Indexes
 * stay below the number of slots, and a ring is full when its producer is one
 * short of its consumer.
 */
struct cnuas_ring_header {
	__u32 log2_slot_size;
	__u32 index_mask;
	__u32 reserved1[30];
	__u32 producer;
	__u32 reserved2[31];
	__u32 consumer;
	/* Send queues: while this is 0 the device will look again anyway. */
	__u32 doorbell_wanted;
	/* Software adds 1 to ask for one notification. */
	__u32 arm_any;
	__u32 arm_solicited;
	__u32 reserved3[28];
};

/* The slots are the smallest power of two above @depth in number. */
struct cnuas_ring_spec {
	struct cnuas_extents pages;
	__u32 depth;
	__u32 slot_size;
};

/*
 * Work and completion queues hold the entries of rdma/rdma_user_rxe.h.  A
 * privileged queue pair also takes this opcode, with these fields of wr.mw:
 * rkey, access, addr (the iova), and length and mr_lkey (the address and the
 * count of its extents).
 */
#define CNUAS_OPCODE_REGISTER	0x20

/* A slot of the Ethernet rings.  On receiving, the device rewrites @length. */
struct cnuas_frame {
	__u64 address;
	__u32 length;
	__u32 reserved;
};

enum cnuas_event_subject {
	CNUAS_EVENT_PORT,
	CNUAS_EVENT_CQ,
	CNUAS_EVENT_SRQ,
	CNUAS_EVENT_QP,
};

/* A slot of the event queues.  The completion queue's give only @number. */
struct cnuas_event {
	__u16 subject;
	__u16 type;		/* IBV_EVENT_* */
	__u32 number;
};

/* Beside each is the member of the command that it uses. */
enum cnuas_opcode {
	CNUAS_CMD_QUERY_DEVICE = 1,	/* device */
	CNUAS_CMD_QUERY_PORT,		/* port */
	CNUAS_CMD_QUERY_COUNTER,	/* counter; number picks it */
	CNUAS_CMD_START_NET,		/* rings: transmit, receive */
	CNUAS_CMD_STOP_NET,
	CNUAS_CMD_START_RDMA,		/* rings: async, completion */
	CNUAS_CMD_STOP_RDMA,
	CNUAS_CMD_SET_GID,		/* group.gid; number is the index */
	CNUAS_CMD_SET_MANAGER,		/* value: whether a subnet manager runs */
	CNUAS_CMD_LOCAL_MAD,		/* mad */
	CNUAS_CMD_ALLOC_PD,
	CNUAS_CMD_FREE_PD,
	CNUAS_CMD_REGISTER_MR,		/* mr */
	CNUAS_CMD_ALLOC_FAST_MR,	/* mr.pd, mr.pages.count */
	CNUAS_CMD_FREE_MR,
	CNUAS_CMD_ALLOC_MW,		/* mw */
	CNUAS_CMD_FREE_MW,
	CNUAS_CMD_CREATE_CQ,		/* rings[0] */
	CNUAS_CMD_RESIZE_CQ,		/* rings[0] */
	CNUAS_CMD_DESTROY_CQ,
	CNUAS_CMD_CREATE_SRQ,		/* srq */
	CNUAS_CMD_RESIZE_SRQ,		/* srq.ring */
	CNUAS_CMD_SET_SRQ_LIMIT,	/* value */
	CNUAS_CMD_QUERY_SRQ_LIMIT,	/* value */
	CNUAS_CMD_DESTROY_SRQ,
	CNUAS_CMD_CREATE_AH,		/* ah */
	CNUAS_CMD_DESTROY_AH,
	CNUAS_CMD_CREATE_QP,		/* qp */
	CNUAS_CMD_MODIFY_QP,		/* qp_attr */
	CNUAS_CMD_QUERY_QP,		/* qp_attr */
	CNUAS_CMD_DESTROY_QP,
	CNUAS_CMD_ATTACH_GROUP,		/* group */
	CNUAS_CMD_DETACH_GROUP,		/* group */
};

struct cnuas_device_info {
	__u64 guid;
	__u8 mac[6];
	__u8 infiniband;
	__u8 max_mtu;		/* IBV_MTU_* */
	__u32 oui, part_id;
	__u32 max_qp, max_qp_wr, max_sge, max_inline_data, max_cq, max_cqe;
	__u32 max_mr, max_pd, max_ah, max_srq, max_srq_wr, max_rd_atomic;
	__u32 max_groups, max_qps_per_group, max_message, ack_delay;
	__u32 counters;
	char description[64];
};

struct cnuas_port_info {
	__u64 gid_prefix;
	__u32 capabilities, bad_pkeys, bad_qkeys;
	__u16 lid, sm_lid;
	__u8 state, active_mtu, lmc, sm_sl, subnet_timeout, link_up;
	__u16 pkey_count;
	__u16 pkeys[CNUAS_PKEYS];
};

struct cnuas_counter {
	__u64 value;
	char name[32];
};

struct cnuas_path {
	__u8 dgid[16];
	__u32 flow_label;
	__u16 dlid;
	__u8 dmac[6];
	__u8 is_global, sgid_index, hop_limit, traffic_class;
	__u8 sl, path_bits, static_rate, port;
};

struct cnuas_mr_spec {
	struct cnuas_extents pages;
	__u64 iova;
	__u32 pd;
	__u32 access;		/* IBV_ACCESS_* */
};

struct cnuas_mw_spec {
	__u32 pd;
	__u32 type;
};

struct cnuas_srq_spec {
	struct cnuas_ring_spec ring;
	__u32 pd;
	__u32 max_sge;
};

struct cnuas_ah_spec {
	__u32 pd;
	struct cnuas_path path;
};

/* As in Linux's enum ib_qp_type. */
enum cnuas_qp_type {
	CNUAS_QP_SMI,
	CNUAS_QP_GSI,
	CNUAS_QP_RC,
	CNUAS_QP_UC,
	CNUAS_QP_UD,
};

struct cnuas_qp_spec {
	struct cnuas_ring_spec send_ring, recv_ring;
	__u32 pd, send_cq, recv_cq;
	__u32 srq;		/* if not 0, recv_ring is not used */
	__u32 max_send_sge, max_recv_sge, max_inline_data;
	__u8 type, signal_all, privileged, reserved;
};

/* The fields of ibv_qp_attr; @mask is of IBV_QP_*. */
struct cnuas_qp_attr {
	__u32 mask, qkey, rq_psn, sq_psn, dest_qp_num, qp_access_flags;
	struct cnuas_path path;
	__u16 pkey_index;
	__u8 qp_state, cur_qp_state, path_mtu, path_mig_state;
	__u8 en_sqd_async_notify, sq_draining, max_rd_atomic, max_dest_rd_atomic;
	__u8 min_rnr_timer, port_num, timeout, retry_cnt, rnr_retry, reserved;
};

struct cnuas_group {
	__u8 gid[16];
	__u32 lid;
};

#define CNUAS_CMD_PENDING	0xffffffff

/* A slot of the command queue.  The answer replaces the question. */
struct cnuas_command {
	__u32 opcode;
	/* Written last: 0, or a positive errno. */
	__u32 status;
	/* The object to work on, or in the answer the one that was made. */
	__u32 number;
	__u32 value;
	union {
		__u8 mad[256];
		struct cnuas_device_info device;
		struct cnuas_port_info port;
		struct cnuas_counter counter;
		struct cnuas_ring_spec rings[2];
		struct cnuas_mr_spec mr;
		struct cnuas_mw_spec mw;
		struct cnuas_srq_spec srq;
		struct cnuas_ah_spec ah;
		struct cnuas_qp_spec qp;
		struct cnuas_qp_attr qp_attr;
		struct cnuas_group group;
	};
};

/*
 * Between cnuas_ib and its provider.  The responses are those of
 * rdma/rdma_user_rxe.h, and the doorbell page is mapped at offset 0.
 */
#define CNUAS_RDMA_DRIVER_ID	0xc0a5
#define CNUAS_UVERBS_ABI	2

#endif /* CNUAS_VNIC_H */
