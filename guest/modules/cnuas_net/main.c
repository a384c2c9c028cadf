// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* The PCI driver: it finds the function and runs its command queue. */
#include <linux/module.h>

#include "cnuas_net.h"

#define COMMANDS_SIZE (CNUAS_CMD_SLOTS * sizeof(struct cnuas_command))

int cnuas_execute(struct cnuas_dev *cdev, struct cnuas_command *cmd)
{
	struct cnuas_command *slot;
	unsigned long flags;

	cmd->status = CNUAS_CMD_PENDING;
	spin_lock_irqsave(&cdev->command_lock, flags);
	slot = &cdev->commands[cdev->next_command];
	*slot = *cmd;
	cdev->next_command = (cdev->next_command + 1) % CNUAS_CMD_SLOTS;
	writel(cdev->next_command, cdev->registers + CNUAS_REG_CMD_PRODUCER);
	/* A read is answered only after the commands before it. */
	if (READ_ONCE(slot->status) == CNUAS_CMD_PENDING)
		readl(cdev->registers + CNUAS_REG_CMD_CONSUMER);
	dma_rmb();
	*cmd = *slot;
	spin_unlock_irqrestore(&cdev->command_lock, flags);

	return cmd->status > MAX_ERRNO ? -EIO : -(int)cmd->status;
}
EXPORT_SYMBOL_GPL(cnuas_execute);

u64 cnuas_read_counter(struct cnuas_dev *cdev, u32 index)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_COUNTER, .number = index };

	return cnuas_execute(cdev, &cmd) ? 0 : cmd.counter.value;
}
EXPORT_SYMBOL_GPL(cnuas_read_counter);

static int cnuas_identify(struct cnuas_dev *cdev)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_QUERY_DEVICE };
	int err = cnuas_execute(cdev, &cmd);
	u32 i;

	if (err)
		return err;
	cdev->info = cmd.device;
	cdev->counters = devm_kcalloc(&cdev->pdev->dev, cdev->info.counters,
				      sizeof(*cdev->counters), GFP_KERNEL);
	if (!cdev->counters)
		return -ENOMEM;

	for (i = 0; i < cdev->info.counters && !err; i++) {
		cmd = (struct cnuas_command){ .opcode = CNUAS_CMD_QUERY_COUNTER, .number = i };
		err = cnuas_execute(cdev, &cmd);
		cdev->counters[i] = cmd.counter;
	}
	return err;
}

static void cnuas_rdma_release(struct device *dev)
{
	kfree(to_auxiliary_dev(dev));
}

/* cnuas_ib binds to this, so it can come and go while the network stays up. */
static int cnuas_rdma_add(struct cnuas_dev *cdev)
{
	struct auxiliary_device *adev = kzalloc(sizeof(*adev), GFP_KERNEL);
	int err;

	if (!adev)
		return -ENOMEM;
	adev->name = CNUAS_RDMA_AUXILIARY_NAME;
	adev->id = pci_domain_nr(cdev->pdev->bus) << 16 | pci_dev_id(cdev->pdev);
	adev->dev.parent = &cdev->pdev->dev;
	adev->dev.release = cnuas_rdma_release;

	err = auxiliary_device_init(adev);
	if (err) {
		kfree(adev);
		return err;
	}
	err = auxiliary_device_add(adev);
	if (err) {
		auxiliary_device_uninit(adev);
		return err;
	}
	cdev->rdma = adev;
	return 0;
}

static int cnuas_start(struct cnuas_dev *cdev)
{
	struct pci_dev *pdev = cdev->pdev;
	u32 version;
	int err;

	err = pcim_enable_device(pdev);
	if (!err)
		err = pcim_iomap_regions(pdev, BIT(CNUAS_BAR_REGISTERS) | BIT(CNUAS_BAR_DOORBELL),
					 KBUILD_MODNAME);
	if (!err)
		err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, SZ_2G);
	cdev->registers = pcim_iomap_table(pdev)[CNUAS_BAR_REGISTERS];
	cdev->doorbell = pcim_iomap_table(pdev)[CNUAS_BAR_DOORBELL];

	version = readl(cdev->registers + CNUAS_REG_VERSION);
	if (version != CNUAS_VNIC_VERSION)
		return dev_err_probe(&pdev->dev, -ENODEV, "register map is version %u, not %u\n",
				     version, CNUAS_VNIC_VERSION);

	cdev->commands = dmam_alloc_coherent(&pdev->dev, COMMANDS_SIZE, &cdev->commands_dma,
					     GFP_KERNEL);
	if (!cdev->commands)
		return -ENOMEM;
	err = pci_alloc_irq_vectors(pdev, CNUAS_VECTORS, CNUAS_VECTORS, PCI_IRQ_MSIX);
	if (err < 0)
		return err;

	writel(1, cdev->registers + CNUAS_REG_RESET);
	pci_set_master(pdev);
	writel(lower_32_bits(cdev->commands_dma), cdev->registers + CNUAS_REG_CMD_BASE_LOW);
	writel(upper_32_bits(cdev->commands_dma), cdev->registers + CNUAS_REG_CMD_BASE_HIGH);
	return cnuas_identify(cdev);
}

static int cnuas_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct cnuas_dev *cdev = devm_kzalloc(&pdev->dev, sizeof(*cdev), GFP_KERNEL);
	int err;

	if (!cdev)
		return -ENOMEM;
	cdev->pdev = pdev;
	spin_lock_init(&cdev->command_lock);
	pci_set_drvdata(pdev, cdev);

	err = cnuas_start(cdev);
	if (!err && !cdev->info.infiniband)
		err = cnuas_netdev_add(cdev);
	if (err)
		return err;

	err = cnuas_rdma_add(cdev);
	if (err && cdev->netdev)
		cnuas_netdev_remove(cdev);
	return err;
}

static void cnuas_remove(struct pci_dev *pdev)
{
	struct cnuas_dev *cdev = pci_get_drvdata(pdev);

	auxiliary_device_delete(cdev->rdma);
	auxiliary_device_uninit(cdev->rdma);
	if (cdev->netdev)
		cnuas_netdev_remove(cdev);
	/* This resets the function, before the command queue is freed. */
	pci_clear_master(pdev);
}

static const struct pci_device_id cnuas_ids[] = {
	{ PCI_DEVICE(CNUAS_PCI_VENDOR, CNUAS_PCI_DEVICE_VNIC) },
	{ }
};
MODULE_DEVICE_TABLE(pci, cnuas_ids);

static struct pci_driver cnuas_driver = {
	.name = KBUILD_MODNAME,
	.id_table = cnuas_ids,
	.probe = cnuas_probe,
	.remove = cnuas_remove,
};
module_pci_driver(cnuas_driver);

MODULE_DESCRIPTION("Cnuas adapter: PCI function and Ethernet");
MODULE_LICENSE("GPL and additional rights");
