// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/*
 * Accelerators for a machine that has no PCI function. The kernel owns their memory and shares it
 * out; each program runs its own kernels on what it has mapped.
 */
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "cnuas_gpu.h"

#define MAX_DEVICES 16

static unsigned int devices = 1;
module_param(devices, uint, 0444);
MODULE_PARM_DESC(devices, "How many accelerators, up to 16");

static unsigned int memory_mib;
module_param(memory_mib, uint, 0444);
MODULE_PARM_DESC(memory_mib, "The memory of each; by default they share a third of the machine's");

struct host_gpu {
	struct miscdevice node;
	char name[24];
	atomic64_t free_bytes;
};

struct allocation {
	struct kref mappings;
	struct host_gpu *gpu;
	void *memory;
	size_t bytes;
};

static struct host_gpu gpus[MAX_DEVICES];
static u64 total_bytes;

static struct host_gpu *gpu_of(struct file *file)
{
	return container_of(file->private_data, struct host_gpu, node);
}

static void free_allocation(struct kref *mappings)
{
	struct allocation *allocation = container_of(mappings, struct allocation, mappings);

	vfree(allocation->memory);
	atomic64_add(allocation->bytes, &allocation->gpu->free_bytes);
	kfree(allocation);
}

static void mapping_opened(struct vm_area_struct *vma)
{
	struct allocation *allocation = vma->vm_private_data;

	kref_get(&allocation->mappings);
}

static void mapping_closed(struct vm_area_struct *vma)
{
	struct allocation *allocation = vma->vm_private_data;

	kref_put(&allocation->mappings, free_allocation);
}

static const struct vm_operations_struct mapping_ops = {
	.open = mapping_opened,
	.close = mapping_closed,
};

static int host_gpu_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct allocation *allocation;
	int err = -ENOMEM;

	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	allocation = kzalloc(sizeof(*allocation), GFP_KERNEL);
	if (!allocation)
		return -ENOMEM;
	kref_init(&allocation->mappings);
	allocation->gpu = gpu_of(file);
	allocation->bytes = vma->vm_end - vma->vm_start;
	if (atomic64_sub_return(allocation->bytes, &allocation->gpu->free_bytes) >= 0)
		allocation->memory = vmalloc_user(allocation->bytes);
	if (allocation->memory)
		err = remap_vmalloc_range(vma, allocation->memory, 0);
	if (err) {
		kref_put(&allocation->mappings, free_allocation);
		return err;
	}
	vma->vm_private_data = allocation;
	vma->vm_ops = &mapping_ops;
	return 0;
}

static long host_gpu_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
	struct cnuasgpu_host_memory memory = {
		.total_bytes = total_bytes,
		.free_bytes = max_t(s64, atomic64_read(&gpu_of(file)->free_bytes), 0),
	};

	if (request != CNUASGPU_IOCTL_HOST_MEMORY)
		return -ENOTTY;
	return copy_to_user((void __user *)argument, &memory, sizeof(memory)) ? -EFAULT : 0;
}

static const struct file_operations host_gpu_fops = {
	.owner = THIS_MODULE,
	.mmap = host_gpu_mmap,
	.unlocked_ioctl = host_gpu_ioctl,
};

static void remove_gpus(unsigned int count)
{
	while (count--)
		misc_deregister(&gpus[count].node);
}

static int __init host_gpu_init(void)
{
	unsigned int index;
	int err;

	if (!devices || devices > MAX_DEVICES)
		return -EINVAL;
	total_bytes = (u64)memory_mib << 20;
	if (!total_bytes)
		total_bytes = (u64)(totalram_pages() / 3 / devices) << PAGE_SHIFT;
	for (index = 0; index < devices; index++) {
		struct host_gpu *gpu = &gpus[index];

		snprintf(gpu->name, sizeof(gpu->name), "cnuasgpu_host%u", index);
		atomic64_set(&gpu->free_bytes, total_bytes);
		gpu->node.minor = MISC_DYNAMIC_MINOR;
		gpu->node.name = gpu->name;
		gpu->node.fops = &host_gpu_fops;
		gpu->node.mode = 0666;
		err = misc_register(&gpu->node);
		if (err) {
			remove_gpus(index);
			return err;
		}
	}
	return 0;
}

static void __exit host_gpu_exit(void)
{
	remove_gpus(devices);
}

module_init(host_gpu_init);
module_exit(host_gpu_exit);
MODULE_DESCRIPTION("CnuasGPU on kernel-owned host memory");
MODULE_LICENSE("GPL");
