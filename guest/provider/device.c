// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* The device, its contexts, and the objects that have no ring. */
#include <stdio.h>
#include <sys/mman.h>

#include "provider.h"

#define DOORBELL_SIZE 4096

int ring_map(struct ring *ring, struct ibv_context *context, const struct mminfo *where)
{
	void *header = mmap(NULL, where->size, PROT_READ | PROT_WRITE, MAP_SHARED, context->cmd_fd,
			    where->offset);

	if (header == MAP_FAILED)
		return errno;
	if (ring->header)
		ring_unmap(ring);
	else
		pthread_spin_init(&ring->lock, PTHREAD_PROCESS_PRIVATE);
	ring->header = header;
	ring->size = where->size;
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->header)
		munmap(ring->header, ring->size);
}

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp response;
	size_t size = sizeof(response);
	int error = ibv_cmd_query_device_any(context, input, attr, attr_size, &response, &size);

	if (!error)
		snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.0.0",
			 (uint32_t)(response.base.fw_ver >> 32));
	return error;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	COMMAND(query_port) command;

	return ibv_cmd_query_port(context, port, attr, SIZED(command));
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp response;
	COMMAND(alloc_pd) command;

	return pd ? made(pd, ibv_cmd_alloc_pd(context, pd, SIZED(command), SIZED(response))) : NULL;
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return destroyed(pd, ibv_cmd_dealloc_pd(pd));
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			     int access)
{
	struct provider_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp response;
	COMMAND(reg_mr) command;

	if (!mr)
		return NULL;
	return made(mr, ibv_cmd_reg_mr(pd, address, length, iova, access, mr, SIZED(command),
				       SIZED(response)));
}

static struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				    uint64_t iova, int fd, int access)
{
	struct provider_mr *mr = calloc(1, sizeof(*mr));

	if (!mr)
		return NULL;
	return made(mr, ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, NULL));
}

static int dereg_mr(struct provider_mr *mr)
{
	return destroyed(mr, ibv_cmd_dereg_mr(mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp response;
	COMMAND(alloc_mw) command;

	return mw ? made(mw, ibv_cmd_alloc_mw(pd, type, mw, SIZED(command), SIZED(response))) : NULL;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return destroyed(mw, ibv_cmd_dealloc_mw(mw));
}

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	RESPONSE(create_ah, rxe_create_ah_resp) response = {};
	struct cnuas_ah *ah = calloc(1, sizeof(*ah));
	int error;

	if (!ah)
		return NULL;
	error = ibv_cmd_create_ah(pd, &ah->ah, attr, SIZED(response));
	ah->number = response.ours.ah_num;
	return made(ah, error);
}

static int destroy_ah(struct ibv_ah *ah)
{
	return destroyed(ah, ibv_cmd_destroy_ah(ah));
}

static void free_context(struct ibv_context *ibcontext)
{
	struct cnuas_context *context = (void *)verbs_get_ctx(ibcontext);

	if (context->doorbell != MAP_FAILED)
		munmap(context->doorbell, DOORBELL_SIZE);
	verbs_uninit_context(&context->context);
	free(context);
}

static const operation device_operations[OP_COUNT] = {
	[OP_ALLOC_MW] = (operation)alloc_mw,
	[OP_ALLOC_PD] = (operation)alloc_pd,
	[OP_CREATE_AH] = (operation)create_ah,
	[OP_DEALLOC_MW] = (operation)dealloc_mw,
	[OP_DEALLOC_PD] = (operation)dealloc_pd,
	[OP_DEREG_MR] = (operation)dereg_mr,
	[OP_DESTROY_AH] = (operation)destroy_ah,
	[OP_FREE_CONTEXT] = (operation)free_context,
	[OP_QUERY_DEVICE_EX] = (operation)query_device,
	[OP_QUERY_PORT] = (operation)query_port,
	[OP_REG_DMABUF_MR] = (operation)reg_dmabuf_mr,
	[OP_REG_MR] = (operation)reg_mr,
};

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *data)
{
	struct ib_uverbs_get_context_resp response;
	struct cnuas_context *context;
	COMMAND(get_context) command;

	context = _verbs_init_and_alloc_context(device, fd, sizeof(*context), NULL,
						CNUAS_RDMA_DRIVER_ID);
	if (!context)
		return NULL;
	context->doorbell = MAP_FAILED;
	if (!ibv_cmd_get_context(&context->context, SIZED(command), SIZED(response)))
		context->doorbell = mmap(NULL, DOORBELL_SIZE, PROT_WRITE, MAP_SHARED, fd, 0);
	if (context->doorbell == MAP_FAILED) {
		free_context(&context->context.context);
		return NULL;
	}
	verbs_set_ops(&context->context, device_operations);
	verbs_set_ops(&context->context, cq_operations);
	verbs_set_ops(&context->context, queue_operations);
	verbs_set_ops(&context->context, send_operations);
	return &context->context;
}

static struct provider_device *alloc_device(void *sysfs)
{
	return calloc(1, sizeof(struct provider_device));
}

static void free_device(struct provider_device *device)
{
	free(device);
}

static void __attribute__((constructor)) register_provider(void)
{
	static const struct device_match matches[] = {
		{ .driver_id = CNUAS_RDMA_DRIVER_ID, .kind = MATCH_BY_DRIVER_ID },
		{},
	};
	static const struct provider provider = {
		.name = "cnuas",
		.oldest_abi = CNUAS_UVERBS_ABI,
		.newest_abi = CNUAS_UVERBS_ABI,
		.matches = matches,
		.alloc_context = alloc_context,
		.alloc_device = alloc_device,
		.free_device = free_device,
	};

	verbs_register_driver_34(&provider);
}
