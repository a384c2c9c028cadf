// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* Memory that is shared with the device: rings, and lists of extents. */
#include <linux/vmalloc.h>

#include "cnuas_net.h"

#define LARGEST_ORDER 10

/* Describes @length bytes of a mapped table, from @offset into its first entry. */
int cnuas_extent_list_init(struct cnuas_dev *cdev, struct cnuas_extent_list *list,
			   struct sg_table *sgt, u64 offset, u64 length)
{
	struct device *dev = &cdev->pdev->dev;
	struct cnuas_extent *entries;
	struct scatterlist *sg;
	dma_addr_t dma;
	unsigned int i;

	if (sgt->nents > CNUAS_MAX_EXTENTS)
		return -ENOMEM;
	entries = kmalloc_array(sgt->nents, sizeof(*entries), GFP_KERNEL | __GFP_NOWARN);
	if (!entries)
		return -ENOMEM;

	for_each_sgtable_dma_sg(sgt, sg, i) {
		entries[i].address = sg_dma_address(sg) + offset;
		entries[i].length = min(sg_dma_len(sg) - offset, length);
		length -= entries[i].length;
		offset = 0;
	}

	dma = dma_map_single(dev, entries, sgt->nents * sizeof(*entries), DMA_TO_DEVICE);
	if (dma_mapping_error(dev, dma)) {
		kfree(entries);
		return -ENOMEM;
	}
	*list = (struct cnuas_extent_list){ entries, { dma, sgt->nents } };
	return 0;
}
EXPORT_SYMBOL_GPL(cnuas_extent_list_init);

void cnuas_extent_list_free(struct cnuas_dev *cdev, struct cnuas_extent_list *list)
{
	dma_unmap_single(&cdev->pdev->dev, list->where.address,
			 list->where.count * sizeof(*list->entries), DMA_TO_DEVICE);
	kfree(list->entries);
}
EXPORT_SYMBOL_GPL(cnuas_extent_list_free);

static void free_pages_of(struct cnuas_ring *ring)
{
	while (ring->page_count)
		__free_page(ring->pages[--ring->page_count]);
	kvfree(ring->pages);
}

/* In as few pieces as possible, because the device rations scattered rings. */
static int alloc_pages_for(struct cnuas_ring *ring, unsigned int wanted)
{
	unsigned int order = LARGEST_ORDER, i;
	struct page *first;

	ring->page_count = 0;
	ring->pages = kvcalloc(wanted, sizeof(*ring->pages), GFP_KERNEL);
	if (!ring->pages)
		return -ENOMEM;

	while (ring->page_count < wanted) {
		order = min_t(unsigned int, order, order_base_2(wanted - ring->page_count));
		first = alloc_pages(GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL,
				    order);
		if (!first) {
			if (order--)
				continue;
			free_pages_of(ring);
			return -ENOMEM;
		}
		split_page(first, order);
		for (i = 0; i < 1U << order; i++) {
			if (ring->page_count < wanted)
				ring->pages[ring->page_count++] = first + i;
			else
				__free_page(first + i);
		}
	}
	return 0;
}

int cnuas_ring_init(struct cnuas_dev *cdev, struct cnuas_ring *ring, u32 depth,
		    size_t entry_size)
{
	struct device *dev = &cdev->pdev->dev;
	size_t size;
	int err;

	ring->depth = depth;
	ring->slot_size = roundup_pow_of_two(entry_size);
	ring->mask = roundup_pow_of_two(depth + 1) - 1;
	size = PAGE_ALIGN(sizeof(*ring->header) + (size_t)(ring->mask + 1) * ring->slot_size);

	err = alloc_pages_for(ring, size >> PAGE_SHIFT);
	if (err)
		return err;
	ring->header = vmap(ring->pages, ring->page_count, VM_MAP, PAGE_KERNEL);
	if (!ring->header) {
		err = -ENOMEM;
		goto free_pages;
	}
	err = sg_alloc_table_from_pages(&ring->sgt, ring->pages, ring->page_count, 0, size,
					GFP_KERNEL);
	if (err)
		goto unmap;
	err = dma_map_sgtable(dev, &ring->sgt, DMA_BIDIRECTIONAL, 0);
	if (err)
		goto free_table;
	err = cnuas_extent_list_init(cdev, &ring->extents, &ring->sgt, 0, size);
	if (!err)
		return 0;

	dma_unmap_sgtable(dev, &ring->sgt, DMA_BIDIRECTIONAL, 0);
free_table:
	sg_free_table(&ring->sgt);
unmap:
	vunmap(ring->header);
free_pages:
	free_pages_of(ring);
	return err;
}
EXPORT_SYMBOL_GPL(cnuas_ring_init);

/* Pages that a program still has mapped live on until it unmaps them. */
void cnuas_ring_free(struct cnuas_dev *cdev, struct cnuas_ring *ring)
{
	cnuas_extent_list_free(cdev, &ring->extents);
	dma_unmap_sgtable(&cdev->pdev->dev, &ring->sgt, DMA_BIDIRECTIONAL, 0);
	sg_free_table(&ring->sgt);
	vunmap(ring->header);
	free_pages_of(ring);
}
EXPORT_SYMBOL_GPL(cnuas_ring_free);
