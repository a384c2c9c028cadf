// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* The RDMA device's life, and its two event queues. */
#include <linux/interrupt.h>
#include <linux/module.h>

#include "cnuas_ib.h"

#define EVENT_RING_DEPTH 1023

static bool rxe_provider;
module_param(rxe_provider, bool, 0444);
MODULE_PARM_DESC(rxe_provider, "Appear as rxeN, for rdma-core's stock rxe provider to drive");

static void cnuas_report(struct cnuas_ib *dev, const struct cnuas_event *entry)
{
	struct ib_event event = { .device = &dev->ibdev, .event = entry->type };

	switch (entry->subject) {
	case CNUAS_EVENT_PORT:
		event.element.port_num = CNUAS_PORT;
		if (ib_device_try_get(&dev->ibdev)) {
			ib_dispatch_event(&event);
			ib_device_put(&dev->ibdev);
		}
		break;
	case CNUAS_EVENT_CQ:
		event.element.cq = xa_load(&dev->cqs, entry->number);
		if (event.element.cq && event.element.cq->event_handler)
			event.element.cq->event_handler(&event, event.element.cq->cq_context);
		break;
	case CNUAS_EVENT_SRQ:
		event.element.srq = xa_load(&dev->srqs, entry->number);
		if (event.element.srq && event.element.srq->event_handler)
			event.element.srq->event_handler(&event, event.element.srq->srq_context);
		break;
	case CNUAS_EVENT_QP:
		event.element.qp = xa_load(&dev->qps, entry->number);
		if (event.element.qp && event.element.qp->event_handler)
			event.element.qp->event_handler(&event, event.element.qp->qp_context);
		break;
	}
}

static void cnuas_notify(struct cnuas_ib *dev, const struct cnuas_event *entry)
{
	struct ib_cq *cq = xa_load(&dev->cqs, entry->number);

	if (cq && cq->comp_handler)
		cq->comp_handler(cq, cq->cq_context);
}

static irqreturn_t cnuas_drain(struct cnuas_ib *dev, struct cnuas_ring *ring,
			       void (*handle)(struct cnuas_ib *, const struct cnuas_event *))
{
	struct cnuas_ring_header *header = ring->header;

	cnuas_ring_arm(&header->arm_any);
	while (header->consumer != cnuas_ring_load(ring, &header->producer)) {
		handle(dev, cnuas_ring_slot(ring, header->consumer));
		cnuas_ring_store(ring, &header->consumer, header->consumer + 1);
	}
	return IRQ_HANDLED;
}

static irqreturn_t cnuas_async_interrupt(int irq, void *data)
{
	struct cnuas_ib *dev = data;

	return cnuas_drain(dev, &dev->async_events, cnuas_report);
}

static irqreturn_t cnuas_completion_interrupt(int irq, void *data)
{
	struct cnuas_ib *dev = data;

	return cnuas_drain(dev, &dev->completion_events, cnuas_notify);
}

void cnuas_forget(struct cnuas_ib *dev, struct xarray *objects, u32 number)
{
	xa_erase(objects, number);
	synchronize_irq(pci_irq_vector(dev->cdev->pdev, CNUAS_VECTOR_ASYNC));
	synchronize_irq(pci_irq_vector(dev->cdev->pdev, CNUAS_VECTOR_COMPLETION));
}

static int cnuas_start_events(struct cnuas_ib *dev)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_START_RDMA };
	struct cnuas_dev *cdev = dev->cdev;
	int err;

	err = cnuas_ring_init(cdev, &dev->async_events, EVENT_RING_DEPTH,
			      sizeof(struct cnuas_event));
	if (err)
		return err;
	err = cnuas_ring_init(cdev, &dev->completion_events, EVENT_RING_DEPTH,
			      sizeof(struct cnuas_event));
	if (err)
		goto free_async;
	err = pci_request_irq(cdev->pdev, CNUAS_VECTOR_ASYNC, cnuas_async_interrupt, NULL, dev,
			      "cnuas-async@%s", pci_name(cdev->pdev));
	if (err)
		goto free_completion;
	err = pci_request_irq(cdev->pdev, CNUAS_VECTOR_COMPLETION, cnuas_completion_interrupt,
			      NULL, dev, "cnuas-completion@%s", pci_name(cdev->pdev));
	if (err)
		goto free_async_irq;

	cmd.rings[0] = cnuas_ring_spec(&dev->async_events);
	cmd.rings[1] = cnuas_ring_spec(&dev->completion_events);
	err = cnuas_execute(cdev, &cmd);
	if (!err) {
		cnuas_ring_arm(&dev->async_events.header->arm_any);
		cnuas_ring_arm(&dev->completion_events.header->arm_any);
		return 0;
	}

	pci_free_irq(cdev->pdev, CNUAS_VECTOR_COMPLETION, dev);
free_async_irq:
	pci_free_irq(cdev->pdev, CNUAS_VECTOR_ASYNC, dev);
free_completion:
	cnuas_ring_free(cdev, &dev->completion_events);
free_async:
	cnuas_ring_free(cdev, &dev->async_events);
	return err;
}

static void cnuas_stop_events(struct cnuas_ib *dev)
{
	struct cnuas_dev *cdev = dev->cdev;

	cnuas_order(cdev, CNUAS_CMD_STOP_RDMA, 0);
	pci_free_irq(cdev->pdev, CNUAS_VECTOR_COMPLETION, dev);
	pci_free_irq(cdev->pdev, CNUAS_VECTOR_ASYNC, dev);
	cnuas_ring_free(cdev, &dev->completion_events);
	cnuas_ring_free(cdev, &dev->async_events);
}

static int cnuas_register(struct cnuas_ib *dev)
{
	const struct ib_device_ops identity = {
		.owner = THIS_MODULE,
		.driver_id = rxe_provider ? RDMA_DRIVER_RXE : CNUAS_RDMA_DRIVER_ID,
		.uverbs_abi_ver = CNUAS_UVERBS_ABI,
	};
	struct ib_device *ibdev = &dev->ibdev;
	struct cnuas_dev *cdev = dev->cdev;
	int err;

	strscpy(ibdev->node_desc, cdev->info.description, sizeof(ibdev->node_desc));
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->node_guid = cpu_to_be64(cdev->info.guid);
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = 1;
	ibdev->dev.parent = &cdev->pdev->dev;
	/* The rxe provider rings doorbells and arms queues by system call. */
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				  BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);

	ib_set_device_ops(ibdev, &identity);
	ib_set_device_ops(ibdev, &cnuas_cq_ops);
	ib_set_device_ops(ibdev, &cnuas_memory_ops);
	ib_set_device_ops(ibdev, &cnuas_port_ops);
	ib_set_device_ops(ibdev, &cnuas_post_ops);
	ib_set_device_ops(ibdev, &cnuas_qp_ops);
	if (cdev->netdev) {
		err = ib_device_set_netdev(ibdev, cdev->netdev, CNUAS_PORT);
		if (err)
			return err;
	}
	return ib_register_device(ibdev, rxe_provider ? "rxe%d" : "cnuas%d", &cdev->pdev->dev);
}

static int cnuas_ib_probe(struct auxiliary_device *adev, const struct auxiliary_device_id *id)
{
	struct cnuas_dev *cdev = dev_get_drvdata(adev->dev.parent);
	struct rdma_stat_desc *names;
	struct cnuas_ib *dev;
	int err;
	u32 i;

	names = devm_kcalloc(&adev->dev, cdev->info.counters, sizeof(*names), GFP_KERNEL);
	if (!names)
		return -ENOMEM;
	for (i = 0; i < cdev->info.counters; i++)
		names[i].name = cdev->counters[i].name;

	dev = ib_alloc_device(cnuas_ib, ibdev);
	if (!dev)
		return -ENOMEM;
	dev->cdev = cdev;
	dev->counter_names = names;
	xa_init(&dev->cqs);
	xa_init(&dev->srqs);
	xa_init(&dev->qps);
	auxiliary_set_drvdata(adev, dev);

	err = cnuas_start_events(dev);
	if (!err) {
		err = cnuas_register(dev);
		if (err)
			cnuas_stop_events(dev);
	}
	if (err)
		ib_dealloc_device(&dev->ibdev);
	return err;
}

static void cnuas_ib_remove(struct auxiliary_device *adev)
{
	struct cnuas_ib *dev = auxiliary_get_drvdata(adev);

	ib_unregister_device(&dev->ibdev);
	cnuas_stop_events(dev);
	ib_dealloc_device(&dev->ibdev);
}

static const struct auxiliary_device_id cnuas_ib_ids[] = {
	{ .name = "cnuas_net." CNUAS_RDMA_AUXILIARY_NAME },
	{ }
};
MODULE_DEVICE_TABLE(auxiliary, cnuas_ib_ids);

static struct auxiliary_driver cnuas_ib_driver = {
	.id_table = cnuas_ib_ids,
	.probe = cnuas_ib_probe,
	.remove = cnuas_ib_remove,
};
module_auxiliary_driver(cnuas_ib_driver);

MODULE_DESCRIPTION("Cnuas adapter: RDMA over RoCEv2 and InfiniBand");
MODULE_LICENSE("GPL and additional rights");
