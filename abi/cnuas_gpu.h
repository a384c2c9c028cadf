/* SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0 */
/*
 * CnuasGPU: the PCI function's registers and commands, and the ioctls of its two device nodes.
 * Everything is little-endian. docs/gpu-internals.md tells how they fit together.
 */
#ifndef CNUAS_GPU_H
#define CNUAS_GPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* From the range that QEMU keeps for local experiments. */
#define CNUASGPU_PCI_VENDOR	0x1af4
#define CNUASGPU_PCI_DEVICE	0x10f1
#define CNUASGPU_VERSION	1

#define CNUASGPU_PAGE_SHIFT	12
#define CNUASGPU_MAX_MAP_PAGES	(1 << 18)

/* In BAR 0, 32 bits each. */
enum cnuasgpu_register {
	CNUASGPU_REG_VERSION	= 0x0,
	CNUASGPU_REG_DOORBELL	= 0x4,	/* write the number of the page that holds a command */
	CNUASGPU_REG_STOP	= 0x8,	/* write a context, to end its kernels */
};

enum cnuasgpu_opcode {
	CNUASGPU_OPEN,	/* pid, name; address is the first that allocations get */
	CNUASGPU_MAP,	/* address, bytes, pages: the device may reach the process's memory */
	CNUASGPU_UNMAP,	/* address; done when no kernel can reach it any more */
	CNUASGPU_CALL,	/* address, bytes: a mapped mailbox that holds a request, and then its reply */
	CNUASGPU_CLOSE,
	/* address, bytes; pages is a number for it. Keeps the memory; address becomes its bus address */
	CNUASGPU_EXPORT,
	CNUASGPU_UNEXPORT,	/* pages is that number */
};

enum cnuasgpu_status {
	CNUASGPU_PENDING,
	CNUASGPU_DONE,
	CNUASGPU_REFUSED,
};

/* The device writes the status and then raises its one interrupt. Commands may end in any order. */
struct cnuasgpu_command {
	__u32 status;
	__u32 opcode;
	__u32 context;	/* the driver's number for one open file */
	__u32 pid;
	__u64 address;
	__u64 bytes;
	__u64 pages;	/* the bus address of a list of the bus addresses of the pages */
	char name[16];
};

struct cnuasgpu_range {
	__u64 address;
	__u64 bytes;
};

/* On /dev/cnuasgpuN. Each does the command of the same name; OPEN must come first. */
#define CNUASGPU_IOCTL_OPEN	_IOW(0xc7, 0, struct cnuasgpu_range)
#define CNUASGPU_IOCTL_MAP	_IOW(0xc7, 1, struct cnuasgpu_range)
#define CNUASGPU_IOCTL_UNMAP	_IOW(0xc7, 2, struct cnuasgpu_range)
#define CNUASGPU_IOCTL_CALL	_IOW(0xc7, 3, struct cnuasgpu_range)
#define CNUASGPU_IOCTL_STOP	_IOW(0xc7, 4, struct cnuasgpu_range)
/* Returns the descriptor of a DMA-BUF. */
#define CNUASGPU_IOCTL_EXPORT	_IOW(0xc7, 5, struct cnuasgpu_range)

/* On /dev/cnuasgpu_hostN, where each shared mmap is a new allocation that ends when it is unmapped. */
struct cnuasgpu_host_memory {
	__u64 total_bytes;
	__u64 free_bytes;
};

#define CNUASGPU_IOCTL_HOST_MEMORY	_IOR(0xc7, 16, struct cnuasgpu_host_memory)

#endif
