/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/* What cnuas_net, which owns the PCI function, offers to cnuas_ib. */
#ifndef CNUAS_NET_H
#define CNUAS_NET_H

#include <linux/auxiliary_bus.h>
#include <linux/pci.h>
#include <linux/scatterlist.h>

#include <cnuas_vnic.h>

#define CNUAS_RDMA_AUXILIARY_NAME "rdma"

struct cnuas_dev {
	struct pci_dev *pdev;
	void __iomem *registers;
	void __iomem *doorbell;
	struct cnuas_device_info info;
	struct cnuas_counter *counters;	/* for their names */
	struct net_device *netdev;	/* NULL on InfiniBand */
	struct auxiliary_device *rdma;

	spinlock_t command_lock;	/* guards the queue and its index */
	struct cnuas_command *commands;
	dma_addr_t commands_dma;
	u32 next_command;
};

/* A list of extents that the device can read. */
struct cnuas_extent_list {
	struct cnuas_extent *entries;
	struct cnuas_extents where;
};

struct cnuas_ring {
	struct cnuas_ring_header *header;
	/* Our own copy of the shape: a program may have the header mapped. */
	u32 depth, slot_size, mask;
	struct page **pages;
	unsigned int page_count;
	struct sg_table sgt;
	struct cnuas_extent_list extents;
};

/* These two never sleep. */
int cnuas_execute(struct cnuas_dev *cdev, struct cnuas_command *cmd);
u64 cnuas_read_counter(struct cnuas_dev *cdev, u32 index);

/* For commands that take no more than a number and give nothing. */
static inline int cnuas_order(struct cnuas_dev *cdev, u32 opcode, u32 number)
{
	struct cnuas_command cmd = { .opcode = opcode, .number = number };

	return cnuas_execute(cdev, &cmd);
}

int cnuas_extent_list_init(struct cnuas_dev *cdev, struct cnuas_extent_list *list,
			   struct sg_table *sgt, u64 offset, u64 length);
void cnuas_extent_list_free(struct cnuas_dev *cdev, struct cnuas_extent_list *list);

int cnuas_ring_init(struct cnuas_dev *cdev, struct cnuas_ring *ring, u32 depth,
		    size_t entry_size);
void cnuas_ring_free(struct cnuas_dev *cdev, struct cnuas_ring *ring);

static inline struct cnuas_ring_spec cnuas_ring_spec(const struct cnuas_ring *ring)
{
	return (struct cnuas_ring_spec){ ring->extents.where, ring->depth, ring->slot_size };
}

static inline void *cnuas_ring_slot(const struct cnuas_ring *ring, u32 index)
{
	return (void *)(ring->header + 1) + (size_t)(index & ring->mask) * ring->slot_size;
}

/* Reads the index that the device moves. */
static inline u32 cnuas_ring_load(const struct cnuas_ring *ring, const u32 *index)
{
	/* Pairs with the device's release, so the slots before it are whole. */
	return virt_load_acquire(index) & ring->mask;
}

/* Moves our index. */
static inline void cnuas_ring_store(const struct cnuas_ring *ring, u32 *index, u32 value)
{
	/* Pairs with the device's acquire: we are done with the slots first. */
	virt_store_release(index, value & ring->mask);
}

/* Asks for one interrupt.  Look at the ring once more afterwards. */
static inline void cnuas_ring_arm(u32 *counter)
{
	WRITE_ONCE(*counter, READ_ONCE(*counter) + 1);
	/* Either the device sees the request, or that look sees its entry. */
	virt_mb();
}

/* Inside cnuas_net. */
int cnuas_netdev_add(struct cnuas_dev *cdev);
void cnuas_netdev_remove(struct cnuas_dev *cdev);

#endif /* CNUAS_NET_H */
