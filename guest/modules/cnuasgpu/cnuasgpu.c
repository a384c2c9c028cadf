// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/*
 * The driver of CnuasGPU's PCI function. Each open file is a context on the device. The driver pins
 * the memory that a process shares with its context, and passes requests on without reading them.
 */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/file.h>
#include <linux/idr.h>
#include <linux/interrupt.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "cnuas_gpu.h"

/* How long the device may take over a command once its context has been stopped. */
#define PATIENCE (30 * HZ)
/* A kernel may run for hours, which is neither load nor a hung task. */
#define WAITING (TASK_KILLABLE | TASK_NOLOAD)

struct gpu {
	struct device *dev;
	void __iomem *registers;
	wait_queue_head_t progress;
	atomic_t last_context;
	struct miscdevice node;
	char name[24];
	int index;
};

struct context {
	struct gpu *gpu;
	u32 number;
	struct xarray mappings;	/* by address */
};

struct mapping {
	long count;
	struct page **pages;
	__u64 *list;
	dma_addr_t list_address;
};

/* Device memory that other PCI functions may reach. It holds its context open. */
struct export {
	struct file *file;
	u64 number;
	u64 bus_address;
};

static atomic64_t last_export;
static DEFINE_IDA(indices);

static void stop_context(struct context *context)
{
	writel(context->number, context->gpu->registers + CNUASGPU_REG_STOP);
}

/* After -ETIMEDOUT the device may still use whatever the command named, which must then be leaked. */
static int ask_device(struct context *context, u32 opcode, u64 *address, u64 bytes, u64 pages)
{
	struct gpu *gpu = context->gpu;
	struct cnuasgpu_command *command;
	dma_addr_t bus_address;
	int err;

	command = dma_alloc_coherent(gpu->dev, PAGE_SIZE, &bus_address, GFP_KERNEL);
	if (!command)
		return -ENOMEM;
	command->opcode = opcode;
	command->context = context->number;
	command->pid = task_tgid_nr(current);
	command->address = *address;
	command->bytes = bytes;
	command->pages = pages;
	get_task_comm(command->name, current->group_leader);
	writel(bus_address >> CNUASGPU_PAGE_SHIFT, gpu->registers + CNUASGPU_REG_DOORBELL);

	if (opcode == CNUASGPU_CLOSE ||
	    wait_event_state(gpu->progress, READ_ONCE(command->status), WAITING)) {
		stop_context(context);
		if (!wait_event_timeout(gpu->progress, READ_ONCE(command->status), PATIENCE))
			return -ETIMEDOUT;
	}
	dma_rmb(); /* the reply was written before the status */
	err = command->status == CNUASGPU_DONE ? 0 : -EINVAL;
	*address = command->address;
	dma_free_coherent(gpu->dev, PAGE_SIZE, command, bus_address);
	return err;
}

static int run_command(struct context *context, u32 opcode, u64 address, u64 bytes, u64 pages)
{
	return ask_device(context, opcode, &address, bytes, pages);
}

static void free_mapping(struct gpu *gpu, struct mapping *mapping)
{
	long index;

	if (mapping->list) {
		for (index = 0; index < mapping->count && mapping->list[index]; index++)
			dma_unmap_page(gpu->dev, mapping->list[index], PAGE_SIZE,
				       DMA_BIDIRECTIONAL);
		dma_free_coherent(gpu->dev, mapping->count * sizeof(__u64), mapping->list,
				  mapping->list_address);
	}
	unpin_user_pages_dirty_lock(mapping->pages, mapping->count, true);
	kvfree(mapping->pages);
	kfree(mapping);
}

static int pin(struct gpu *gpu, struct mapping *mapping, u64 address, long count)
{
	long index;

	mapping->pages = kvcalloc(count, sizeof(*mapping->pages), GFP_KERNEL_ACCOUNT);
	if (!mapping->pages)
		return -ENOMEM;
	mapping->count = max(0, pin_user_pages_fast(address & PAGE_MASK, count,
						    FOLL_WRITE | FOLL_LONGTERM, mapping->pages));
	if (mapping->count != count)
		return -EFAULT;
	mapping->list = dma_alloc_coherent(gpu->dev, count * sizeof(__u64), &mapping->list_address,
					   GFP_KERNEL | __GFP_NOWARN);
	if (!mapping->list)
		return -ENOMEM;
	for (index = 0; index < count; index++) {
		dma_addr_t page = dma_map_page(gpu->dev, mapping->pages[index], 0, PAGE_SIZE,
					       DMA_BIDIRECTIONAL);

		if (dma_mapping_error(gpu->dev, page))
			return -ENOMEM;
		mapping->list[index] = page;
	}
	return 0;
}

static int map(struct context *context, u64 address, u64 bytes)
{
	u64 most_pages = min_t(u64, CNUASGPU_MAX_MAP_PAGES - 1, totalram_pages() / 2);
	long count = DIV_ROUND_UP(offset_in_page(address) + bytes, PAGE_SIZE);
	struct mapping *mapping;
	int err;

	if (!bytes || bytes >> PAGE_SHIFT >= most_pages)
		return -ENOMEM;
	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return -ENOMEM;
	err = pin(context->gpu, mapping, address, count);
	if (err)
		goto free;
	/* A null entry holds the place, and is not there for unmap() to find. */
	err = xa_insert(&context->mappings, address, NULL, GFP_KERNEL_ACCOUNT);
	if (err)
		goto free;
	err = run_command(context, CNUASGPU_MAP, address, bytes, mapping->list_address);
	if (!err || err == -ETIMEDOUT) {
		xa_store(&context->mappings, address, mapping, GFP_KERNEL);
		return err;
	}
	xa_release(&context->mappings, address);
free:
	free_mapping(context->gpu, mapping);
	return err;
}

static int unmap(struct context *context, u64 address)
{
	struct mapping *mapping = xa_load(&context->mappings, address);
	int err;

	if (!mapping || xa_cmpxchg(&context->mappings, address, mapping, NULL, 0) != mapping)
		return -EINVAL;
	err = run_command(context, CNUASGPU_UNMAP, address, 0, 0);
	if (!err)
		free_mapping(context->gpu, mapping);
	return err;
}

/* The memory has no pages here, and no IOMMU stands between the functions. */
static struct sg_table *map_export(struct dma_buf_attachment *attachment,
				   enum dma_data_direction direction)
{
	struct export *export = attachment->dmabuf->priv;
	u64 bytes = PAGE_ALIGN(attachment->dmabuf->size);
	struct sg_table *table = kzalloc(sizeof(*table), GFP_KERNEL);
	struct scatterlist *piece;
	unsigned int index;

	if (!table || sg_alloc_table(table, DIV_ROUND_UP(bytes, SZ_1G), GFP_KERNEL)) {
		kfree(table);
		return ERR_PTR(-ENOMEM);
	}
	for_each_sgtable_dma_sg(table, piece, index) {
		u64 offset = (u64)index * SZ_1G;

		sg_dma_address(piece) = export->bus_address + offset;
		sg_dma_len(piece) = min_t(u64, bytes - offset, SZ_1G);
	}
	return table;
}

static void unmap_export(struct dma_buf_attachment *attachment, struct sg_table *table,
			 enum dma_data_direction direction)
{
	sg_free_table(table);
	kfree(table);
}

static void free_export(struct export *export)
{
	run_command(export->file->private_data, CNUASGPU_UNEXPORT, 0, 0, export->number);
	fput(export->file);
	kfree(export);
}

static void release_export(struct dma_buf *buffer)
{
	free_export(buffer->priv);
}

static const struct dma_buf_ops export_ops = {
	.map_dma_buf = map_export,
	.unmap_dma_buf = unmap_export,
	.release = release_export,
};

static int export_memory(struct file *file, u64 address, u64 bytes)
{
	struct export *export = kzalloc(sizeof(*export), GFP_KERNEL_ACCOUNT);
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *buffer;
	int result;

	if (!export)
		return -ENOMEM;
	*export = (struct export){ get_file(file), atomic64_inc_return(&last_export), address };
	result = ask_device(file->private_data, CNUASGPU_EXPORT, &export->bus_address, bytes,
			    export->number);
	info.ops = &export_ops;
	info.size = bytes;
	info.flags = O_RDWR;
	info.priv = export;
	buffer = result ? ERR_PTR(result) : dma_buf_export(&info);
	if (IS_ERR(buffer)) {
		free_export(export);
		return PTR_ERR(buffer);
	}
	result = dma_buf_fd(buffer, O_CLOEXEC);
	if (result < 0)
		dma_buf_put(buffer);
	return result;
}

static long gpu_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
	struct context *context = file->private_data;
	struct cnuasgpu_range range;

	if (copy_from_user(&range, (void __user *)argument, sizeof(range)))
		return -EFAULT;
	switch (request) {
	case CNUASGPU_IOCTL_OPEN:
		return run_command(context, CNUASGPU_OPEN, range.address, 0, 0);
	case CNUASGPU_IOCTL_MAP:
		return map(context, range.address, range.bytes);
	case CNUASGPU_IOCTL_UNMAP:
		return unmap(context, range.address);
	case CNUASGPU_IOCTL_CALL:
		return run_command(context, CNUASGPU_CALL, range.address, range.bytes, 0);
	case CNUASGPU_IOCTL_EXPORT:
		return export_memory(file, range.address, range.bytes);
	case CNUASGPU_IOCTL_STOP:
		stop_context(context);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int gpu_open(struct inode *inode, struct file *file)
{
	struct context *context = kzalloc(sizeof(*context), GFP_KERNEL_ACCOUNT);

	if (!context)
		return -ENOMEM;
	context->gpu = container_of(file->private_data, struct gpu, node);
	context->number = atomic_inc_return(&context->gpu->last_context);
	xa_init(&context->mappings);
	file->private_data = context;
	return 0;
}

static int gpu_release(struct inode *inode, struct file *file)
{
	struct context *context = file->private_data;
	struct mapping *mapping;
	unsigned long address;

	if (!run_command(context, CNUASGPU_CLOSE, 0, 0, 0)) {
		xa_for_each(&context->mappings, address, mapping)
			free_mapping(context->gpu, mapping);
	}
	xa_destroy(&context->mappings);
	kfree(context);
	return 0;
}

static const struct file_operations gpu_fops = {
	.owner = THIS_MODULE,
	.open = gpu_open,
	.release = gpu_release,
	.unlocked_ioctl = gpu_ioctl,
};

static irqreturn_t gpu_interrupt(int irq, void *data)
{
	struct gpu *gpu = data;

	wake_up_all(&gpu->progress);
	return IRQ_HANDLED;
}

static int gpu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct gpu *gpu = devm_kzalloc(&pdev->dev, sizeof(*gpu), GFP_KERNEL);
	int err;

	BUILD_BUG_ON(PAGE_SHIFT != CNUASGPU_PAGE_SHIFT);
	if (!gpu)
		return -ENOMEM;
	gpu->dev = &pdev->dev;
	init_waitqueue_head(&gpu->progress);
	err = pcim_enable_device(pdev);
	if (!err)
		err = pcim_iomap_regions(pdev, BIT(0), KBUILD_MODNAME);
	/* The doorbell takes a page number of 32 bits. */
	if (!err)
		err = dma_set_mask_and_coherent(gpu->dev, DMA_BIT_MASK(32 + CNUASGPU_PAGE_SHIFT));
	if (err)
		return err;
	gpu->registers = pcim_iomap_table(pdev)[0];
	if (readl(gpu->registers + CNUASGPU_REG_VERSION) != CNUASGPU_VERSION)
		return dev_err_probe(gpu->dev, -ENODEV, "the device is of another version\n");
	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	err = devm_request_irq(gpu->dev, pci_irq_vector(pdev, 0), gpu_interrupt, 0, KBUILD_MODNAME,
			       gpu);
	if (err)
		return err;
	pci_set_master(pdev);

	gpu->index = ida_alloc(&indices, GFP_KERNEL);
	if (gpu->index < 0)
		return gpu->index;
	snprintf(gpu->name, sizeof(gpu->name), "cnuasgpu%d", gpu->index);
	gpu->node.minor = MISC_DYNAMIC_MINOR;
	gpu->node.name = gpu->name;
	gpu->node.fops = &gpu_fops;
	gpu->node.parent = gpu->dev;
	gpu->node.mode = 0666;
	pci_set_drvdata(pdev, gpu);
	err = misc_register(&gpu->node);
	if (err)
		ida_free(&indices, gpu->index);
	return err;
}

static void gpu_remove(struct pci_dev *pdev)
{
	struct gpu *gpu = pci_get_drvdata(pdev);

	misc_deregister(&gpu->node);
	ida_free(&indices, gpu->index);
	pci_clear_master(pdev);
}

static const struct pci_device_id gpu_ids[] = {
	{ PCI_DEVICE(CNUASGPU_PCI_VENDOR, CNUASGPU_PCI_DEVICE) },
	{}
};
MODULE_DEVICE_TABLE(pci, gpu_ids);

static struct pci_driver gpu_driver = {
	.name = KBUILD_MODNAME,
	.id_table = gpu_ids,
	.probe = gpu_probe,
	.remove = gpu_remove,
	/* An open file holds the module, and must not have the device unbound under it. */
	.driver.suppress_bind_attrs = true,
};
module_pci_driver(gpu_driver);

MODULE_DESCRIPTION("CnuasGPU");
MODULE_IMPORT_NS(DMA_BUF);
MODULE_LICENSE("GPL");
