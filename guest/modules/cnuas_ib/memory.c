// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Contexts and what they map, protection domains, regions and windows. */
#include <rdma/ib_umem.h>

#include "cnuas_ib.h"

/* Offset 0 is the doorbell page. */
#define FIRST_RING_PAGE 1

static int cnuas_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return 0;
}

/* A context holds nothing.  Offering to disassociate it lets the module unload under a program. */
static void cnuas_release_ucontext(struct ib_ucontext *context)
{
}

static void free_ring(struct cnuas_dev *cdev, struct cnuas_ib_ring *mem)
{
	cnuas_ring_free(cdev, &mem->ring);
	kfree(mem);
}

struct cnuas_ib_ring *cnuas_ib_ring_create(struct cnuas_dev *cdev, u32 depth, size_t entry_size,
					   struct ib_udata *udata, struct mminfo *where)
{
	struct cnuas_ucontext *context =
		rdma_udata_to_drv_context(udata, struct cnuas_ucontext, ibucontext);
	struct cnuas_ib_ring *mem = kzalloc(sizeof(*mem), GFP_KERNEL);
	int err;

	if (!mem)
		return ERR_PTR(-ENOMEM);
	err = cnuas_ring_init(cdev, &mem->ring, depth, entry_size);
	if (err) {
		kfree(mem);
		return ERR_PTR(err);
	}
	if (!udata)
		return mem;

	where->size = mem->ring.page_count * PAGE_SIZE;
	err = rdma_user_mmap_entry_insert_range(&context->ibucontext, &mem->entry, where->size,
						FIRST_RING_PAGE, U32_MAX);
	if (err) {
		free_ring(cdev, mem);
		return ERR_PTR(err);
	}
	where->offset = rdma_user_mmap_get_offset(&mem->entry);
	return mem;
}

void cnuas_ib_ring_destroy(struct cnuas_dev *cdev, struct cnuas_ib_ring *mem)
{
	if (IS_ERR_OR_NULL(mem))
		return;
	if (mem->entry.ucontext)
		rdma_user_mmap_entry_remove(&mem->entry);
	else
		free_ring(cdev, mem);
}

/* Has the device move a queue to @mem, and frees whichever ring is then unused. */
int cnuas_queue_replace(struct cnuas_dev *cdev, struct cnuas_queue *queue,
			struct cnuas_ib_ring *mem, struct cnuas_command *resize)
{
	int err;

	spin_lock_irq(&queue->lock);
	err = cnuas_execute(cdev, resize);
	if (!err)
		swap(queue->mem, mem);
	spin_unlock_irq(&queue->lock);
	cnuas_ib_ring_destroy(cdev, mem);
	return err;
}

static void cnuas_mmap_free(struct rdma_user_mmap_entry *entry)
{
	free_ring(function_of(entry->ucontext->device),
		  container_of(entry, struct cnuas_ib_ring, entry));
}

static int cnuas_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct pci_dev *pdev = function_of(context->device)->pdev;
	struct rdma_user_mmap_entry *entry;
	struct cnuas_ring *ring;
	int err;

	if (vma->vm_pgoff < FIRST_RING_PAGE)
		return rdma_user_mmap_io(context, vma,
					 PHYS_PFN(pci_resource_start(pdev, CNUAS_BAR_DOORBELL)),
					 PAGE_SIZE, pgprot_noncached(vma->vm_page_prot), NULL);

	entry = rdma_user_mmap_entry_get(context, vma);
	if (!entry)
		return -EINVAL;
	ring = &container_of(entry, struct cnuas_ib_ring, entry)->ring;
	err = vm_map_pages_zero(vma, ring->pages, ring->page_count);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static int cnuas_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_ALLOC_PD };
	int err = cnuas_execute(function_of(ibpd->device), &cmd);

	to_cpd(ibpd)->number = cmd.number;
	return err;
}

static int cnuas_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	return cnuas_order(function_of(ibpd->device), CNUAS_CMD_FREE_PD, to_cpd(ibpd)->number);
}

static void free_mr(struct cnuas_dev *cdev, struct cnuas_mr *mr)
{
	if (mr->extents)
		dma_free_coherent(&cdev->pdev->dev, mr->max_extents * sizeof(*mr->extents),
				  mr->extents, mr->extents_dma);
	ib_umem_release(mr->umem);
	kfree(mr);
}

/* A region with room for @max_extents, which may be none. */
static struct cnuas_mr *alloc_mr(struct cnuas_dev *cdev, u32 max_extents)
{
	struct cnuas_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (!mr || !max_extents)
		return mr;
	mr->max_extents = max_extents;
	mr->extents = dma_alloc_coherent(&cdev->pdev->dev, max_extents * sizeof(*mr->extents),
					 &mr->extents_dma, GFP_KERNEL);
	if (mr->extents)
		return mr;
	kfree(mr);
	return NULL;
}

/* Gives the region its key, or frees it. */
static struct ib_mr *finish_mr(struct ib_pd *ibpd, struct cnuas_mr *mr, struct cnuas_command *cmd)
{
	struct cnuas_dev *cdev = function_of(ibpd->device);
	int err;

	cmd->mr.pd = to_cpd(ibpd)->number;
	err = cnuas_execute(cdev, cmd);
	if (err) {
		free_mr(cdev, mr);
		return ERR_PTR(err);
	}
	mr->ibmr.lkey = cmd->number;
	mr->ibmr.rkey = cmd->number;
	return &mr->ibmr;
}

static struct ib_mr *cnuas_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_REGISTER_MR, .mr.access = access };
	struct cnuas_mr *mr = alloc_mr(function_of(ibpd->device), 1);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->extents[0] = (struct cnuas_extent){ 0, U64_MAX };
	cmd.mr.pages = (struct cnuas_extents){ mr->extents_dma, 1 };
	return finish_mr(ibpd, mr, &cmd);
}

/* Takes over @umem, which may be an error. */
static struct ib_mr *register_umem(struct ib_pd *ibpd, struct ib_umem *umem, u64 iova, int access)
{
	struct cnuas_command cmd = {
		.opcode = CNUAS_CMD_REGISTER_MR,
		.mr = { .iova = iova, .access = access },
	};
	struct cnuas_dev *cdev = function_of(ibpd->device);
	struct cnuas_extent_list list;
	struct cnuas_mr *mr;
	struct ib_mr *ibmr;
	int err;

	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = alloc_mr(cdev, 0);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	mr->umem = umem;
	err = cnuas_extent_list_init(cdev, &list, &umem->sgt_append.sgt, ib_umem_offset(umem),
				     umem->length);
	if (err) {
		free_mr(cdev, mr);
		return ERR_PTR(err);
	}
	cmd.mr.pages = list.where;
	ibmr = finish_mr(ibpd, mr, &cmd);
	cnuas_extent_list_free(cdev, &list);
	return ibmr;
}

static struct ib_mr *cnuas_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				       int access, struct ib_udata *udata)
{
	return register_umem(ibpd, ib_umem_get(ibpd->device, start, length, access), iova, access);
}

static struct ib_mr *cnuas_reg_dmabuf_mr(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova,
					 int fd, int access, struct ib_udata *udata)
{
	struct ib_umem_dmabuf *pinned =
		ib_umem_dmabuf_get_pinned(ibpd->device, offset, length, fd, access);

	return IS_ERR(pinned) ? ERR_CAST(pinned) : register_umem(ibpd, &pinned->umem, iova, access);
}

static struct ib_mr *cnuas_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct cnuas_command cmd = {
		.opcode = CNUAS_CMD_ALLOC_FAST_MR,
		.mr.pages.count = max_pages,
	};
	struct cnuas_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG || max_pages > CNUAS_MAX_FAST_EXTENTS)
		return ERR_PTR(-EINVAL);
	mr = alloc_mr(function_of(ibpd->device), max_pages);
	return mr ? finish_mr(ibpd, mr, &cmd) : ERR_PTR(-ENOMEM);
}

static int cnuas_set_page(struct ib_mr *ibmr, u64 address)
{
	struct cnuas_mr *mr = to_cmr(ibmr);

	if (mr->extent_count == mr->max_extents)
		return -ENOMEM;
	mr->extents[mr->extent_count++] = (struct cnuas_extent){ address, ibmr->page_size };
	return 0;
}

static int cnuas_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			   unsigned int *offset)
{
	struct cnuas_mr *mr = to_cmr(ibmr);
	u64 skip, left;
	int mapped;
	u32 i;

	mr->extent_count = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, cnuas_set_page);

	/* Extents are exact, so trim the first and last pages. */
	skip = ibmr->iova & (ibmr->page_size - 1);
	left = ibmr->length;
	for (i = 0; i < mr->extent_count; i++) {
		mr->extents[i].address += skip;
		mr->extents[i].length = min(ibmr->page_size - skip, left);
		left -= mr->extents[i].length;
		skip = 0;
	}
	return mapped;
}

static int cnuas_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct cnuas_dev *cdev = function_of(ibmr->device);
	int err = cnuas_order(cdev, CNUAS_CMD_FREE_MR, ibmr->lkey);

	if (!err)
		free_mr(cdev, to_cmr(ibmr));
	return err;
}

static int cnuas_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct cnuas_command cmd = {
		.opcode = CNUAS_CMD_ALLOC_MW,
		.mw = { to_cpd(ibmw->pd)->number, ibmw->type },
	};
	int err = cnuas_execute(function_of(ibmw->device), &cmd);

	ibmw->rkey = cmd.number;
	return err;
}

static int cnuas_dealloc_mw(struct ib_mw *ibmw)
{
	return cnuas_order(function_of(ibmw->device), CNUAS_CMD_FREE_MW, ibmw->rkey);
}

const struct ib_device_ops cnuas_memory_ops = {
	.alloc_mr = cnuas_alloc_mr,
	.alloc_mw = cnuas_alloc_mw,
	.alloc_pd = cnuas_alloc_pd,
	.alloc_ucontext = cnuas_alloc_ucontext,
	.dealloc_mw = cnuas_dealloc_mw,
	.dealloc_pd = cnuas_dealloc_pd,
	.dealloc_ucontext = cnuas_release_ucontext,
	.dereg_mr = cnuas_dereg_mr,
	.disassociate_ucontext = cnuas_release_ucontext,
	.get_dma_mr = cnuas_get_dma_mr,
	.map_mr_sg = cnuas_map_mr_sg,
	.mmap = cnuas_mmap,
	.mmap_free = cnuas_mmap_free,
	.reg_user_mr = cnuas_reg_user_mr,
	.reg_user_mr_dmabuf = cnuas_reg_dmabuf_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, cnuas_mw, ibmw),
	INIT_RDMA_OBJ_SIZE(ib_pd, cnuas_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, cnuas_ucontext, ibucontext),
};
