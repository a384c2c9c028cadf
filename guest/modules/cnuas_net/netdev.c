// SPDX-License-Identifier: GPL-2.0-only OR Apache-2.0
/* The network interface. */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/if_vlan.h>
#include <linux/interrupt.h>

#include "cnuas_net.h"

#define SLOTS		256
#define RX_BUFFER_SIZE	(CNUAS_MAX_MTU + VLAN_ETH_HLEN)

struct cnuas_buffer {
	struct sk_buff *skb;
	dma_addr_t dma;
	u32 length;
};

/* The device has been given the buffers from @tail up to @head. */
struct cnuas_queue {
	struct cnuas_ring ring;
	enum dma_data_direction direction;
	u32 head, tail;
	struct cnuas_buffer buffers[SLOTS];
};

struct cnuas_net {
	struct cnuas_dev *cdev;
	struct napi_struct napi;
	struct cnuas_queue tx, rx;
};

static bool queue_is_full(const struct cnuas_queue *queue)
{
	return (READ_ONCE(queue->head) + 1) % SLOTS == READ_ONCE(queue->tail);
}

static bool queue_has_done(const struct cnuas_queue *queue)
{
	return cnuas_ring_load(&queue->ring, &queue->ring.header->consumer) != queue->tail;
}

static bool queue_give(struct cnuas_net *net, struct cnuas_queue *queue, struct sk_buff *skb,
		       u32 length)
{
	struct cnuas_frame *slot = cnuas_ring_slot(&queue->ring, queue->head);
	struct device *dev = &net->cdev->pdev->dev;
	dma_addr_t dma = dma_map_single(dev, skb->data, length, queue->direction);

	if (dma_mapping_error(dev, dma)) {
		dev_kfree_skb_any(skb);
		return false;
	}
	queue->buffers[queue->head] = (struct cnuas_buffer){ skb, dma, length };
	*slot = (struct cnuas_frame){ dma, length };
	WRITE_ONCE(queue->head, (queue->head + 1) % SLOTS);
	cnuas_ring_store(&queue->ring, &queue->ring.header->producer, queue->head);
	return true;
}

static struct sk_buff *queue_take(struct cnuas_net *net, struct cnuas_queue *queue)
{
	struct cnuas_buffer buffer = queue->buffers[queue->tail];

	dma_unmap_single(&net->cdev->pdev->dev, buffer.dma, buffer.length, queue->direction);
	/* The entry is read before its place can be used again. */
	smp_store_release(&queue->tail, (queue->tail + 1) % SLOTS);
	return buffer.skb;
}

static int queue_init(struct cnuas_net *net, struct cnuas_queue *queue,
		      enum dma_data_direction direction)
{
	queue->direction = direction;
	queue->head = 0;
	queue->tail = 0;
	return cnuas_ring_init(net->cdev, &queue->ring, SLOTS - 1, sizeof(struct cnuas_frame));
}

static void queue_free(struct cnuas_net *net, struct cnuas_queue *queue)
{
	while (queue->tail != queue->head)
		dev_kfree_skb(queue_take(net, queue));
	cnuas_ring_free(net->cdev, &queue->ring);
}

static void cnuas_refill(struct cnuas_net *net, gfp_t gfp)
{
	struct sk_buff *skb;

	while (!queue_is_full(&net->rx)) {
		skb = __netdev_alloc_skb_ip_align(net->cdev->netdev, RX_BUFFER_SIZE,
						  gfp | __GFP_NOWARN);
		if (!skb || !queue_give(net, &net->rx, skb, RX_BUFFER_SIZE))
			return;
	}
}

static void cnuas_receive_one(struct cnuas_net *net)
{
	const struct cnuas_frame *slot = cnuas_ring_slot(&net->rx.ring, net->rx.tail);
	struct net_device *ndev = net->cdev->netdev;
	u32 length = READ_ONCE(slot->length);
	struct sk_buff *skb = queue_take(net, &net->rx);
	struct sk_buff *copy = NULL;

	if (length < ETH_HLEN || length > RX_BUFFER_SIZE) {
		ndev->stats.rx_length_errors++;
		queue_give(net, &net->rx, skb, RX_BUFFER_SIZE);
		return;
	}
	/* Sockets are charged for the whole buffer, so small frames leave it here. */
	if (length <= ETH_FRAME_LEN)
		copy = napi_alloc_skb(&net->napi, length);
	if (copy) {
		skb_put_data(copy, skb->data, length);
		queue_give(net, &net->rx, skb, RX_BUFFER_SIZE);
		skb = copy;
	} else {
		skb_put(skb, length);
	}
	skb->protocol = eth_type_trans(skb, ndev);
	ndev->stats.rx_packets++;
	ndev->stats.rx_bytes += length;
	napi_gro_receive(&net->napi, skb);
}

static int cnuas_poll(struct napi_struct *napi, int budget)
{
	struct cnuas_net *net = container_of(napi, struct cnuas_net, napi);
	struct net_device *ndev = net->cdev->netdev;
	int done;

	while (queue_has_done(&net->tx))
		napi_consume_skb(queue_take(net, &net->tx), budget);
	/* Pairs with cnuas_start_xmit(), which stops the queue and looks again. */
	smp_mb();
	if (netif_queue_stopped(ndev) && !queue_is_full(&net->tx))
		netif_wake_queue(ndev);
	if (!budget)
		return 0;

	for (done = 0; done < budget && queue_has_done(&net->rx); done++)
		cnuas_receive_one(net);
	cnuas_refill(net, GFP_ATOMIC);
	/* With no buffer there would be no interrupt, so keep trying for one. */
	if (done == budget || net->rx.head == net->rx.tail)
		return budget;

	cnuas_ring_arm(&net->tx.ring.header->arm_any);
	cnuas_ring_arm(&net->rx.ring.header->arm_any);
	if (queue_has_done(&net->tx) || queue_has_done(&net->rx))
		return budget;
	napi_complete_done(napi, done);
	return done;
}

static netdev_tx_t cnuas_start_xmit(struct sk_buff *skb, struct net_device *ndev)
{
	struct cnuas_net *net = netdev_priv(ndev);
	u32 length = skb->len;

	if (queue_give(net, &net->tx, skb, length)) {
		ndev->stats.tx_packets++;
		ndev->stats.tx_bytes += length;
	} else {
		ndev->stats.tx_dropped++;
	}
	if (queue_is_full(&net->tx)) {
		netif_stop_queue(ndev);
		/* Pairs with cnuas_poll(), which may have made room meanwhile. */
		smp_mb();
		if (!queue_is_full(&net->tx))
			netif_start_queue(ndev);
	}
	if (!netdev_xmit_more() || netif_queue_stopped(ndev))
		writel(1, net->cdev->registers + CNUAS_REG_TX_DOORBELL);
	return NETDEV_TX_OK;
}

static irqreturn_t cnuas_net_interrupt(int irq, void *data)
{
	struct cnuas_net *net = data;

	napi_schedule(&net->napi);
	return IRQ_HANDLED;
}

static void cnuas_follow_link(struct cnuas_dev *cdev)
{
	if (readl(cdev->registers + CNUAS_REG_LINK_UP))
		netif_carrier_on(cdev->netdev);
	else
		netif_carrier_off(cdev->netdev);
}

static irqreturn_t cnuas_link_interrupt(int irq, void *data)
{
	cnuas_follow_link(data);
	return IRQ_HANDLED;
}

static int cnuas_open(struct net_device *ndev)
{
	struct cnuas_command cmd = { .opcode = CNUAS_CMD_START_NET };
	struct cnuas_net *net = netdev_priv(ndev);
	int err;

	err = queue_init(net, &net->tx, DMA_TO_DEVICE);
	if (err)
		return err;
	err = queue_init(net, &net->rx, DMA_FROM_DEVICE);
	if (err)
		goto free_tx;
	cmd.rings[0] = cnuas_ring_spec(&net->tx.ring);
	cmd.rings[1] = cnuas_ring_spec(&net->rx.ring);
	err = cnuas_execute(net->cdev, &cmd);
	if (err)
		goto free_rx;

	cnuas_refill(net, GFP_KERNEL);
	napi_enable(&net->napi);
	/* The first poll arms the rings. */
	local_bh_disable();
	napi_schedule(&net->napi);
	local_bh_enable();
	netif_start_queue(ndev);
	return 0;

free_rx:
	queue_free(net, &net->rx);
free_tx:
	queue_free(net, &net->tx);
	return err;
}

static int cnuas_stop(struct net_device *ndev)
{
	struct cnuas_net *net = netdev_priv(ndev);

	napi_disable(&net->napi);
	netif_tx_disable(ndev);
	cnuas_order(net->cdev, CNUAS_CMD_STOP_NET, 0);
	queue_free(net, &net->rx);
	queue_free(net, &net->tx);
	return 0;
}

static const struct net_device_ops cnuas_netdev_ops = {
	.ndo_open = cnuas_open,
	.ndo_stop = cnuas_stop,
	.ndo_start_xmit = cnuas_start_xmit,
	.ndo_validate_addr = eth_validate_addr,
};

static int cnuas_get_sset_count(struct net_device *ndev, int set)
{
	struct cnuas_net *net = netdev_priv(ndev);

	return set == ETH_SS_STATS ? net->cdev->info.counters : -EOPNOTSUPP;
}

static void cnuas_get_strings(struct net_device *ndev, u32 set, u8 *strings)
{
	struct cnuas_net *net = netdev_priv(ndev);
	u32 i;

	for (i = 0; set == ETH_SS_STATS && i < net->cdev->info.counters; i++)
		ethtool_sprintf(&strings, "%s", net->cdev->counters[i].name);
}

static void cnuas_get_stats(struct net_device *ndev, struct ethtool_stats *stats, u64 *values)
{
	struct cnuas_net *net = netdev_priv(ndev);
	u32 i;

	for (i = 0; i < net->cdev->info.counters; i++)
		values[i] = cnuas_read_counter(net->cdev, i);
}

/* The speed is nominal: nothing is paced to it. */
static int cnuas_get_link_ksettings(struct net_device *ndev, struct ethtool_link_ksettings *link)
{
	link->base.speed = SPEED_100000;
	link->base.duplex = DUPLEX_FULL;
	link->base.port = PORT_DA;
	return 0;
}

static const struct ethtool_ops cnuas_ethtool_ops = {
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = cnuas_get_link_ksettings,
	.get_sset_count = cnuas_get_sset_count,
	.get_strings = cnuas_get_strings,
	.get_ethtool_stats = cnuas_get_stats,
};

int cnuas_netdev_add(struct cnuas_dev *cdev)
{
	struct pci_dev *pdev = cdev->pdev;
	struct net_device *ndev;
	struct cnuas_net *net;
	int err;

	ndev = alloc_netdev(sizeof(*net), "cnuas%d", NET_NAME_PREDICTABLE, ether_setup);
	if (!ndev)
		return -ENOMEM;
	SET_NETDEV_DEV(ndev, &pdev->dev);
	ndev->netdev_ops = &cnuas_netdev_ops;
	ndev->ethtool_ops = &cnuas_ethtool_ops;
	ndev->features = NETIF_F_HIGHDMA;
	/* The default too, since 1500 would hold RDMA's MTU down to 1024. */
	ndev->max_mtu = CNUAS_MAX_MTU;
	ndev->mtu = CNUAS_MAX_MTU;
	eth_hw_addr_set(ndev, cdev->info.mac);
	net = netdev_priv(ndev);
	net->cdev = cdev;
	cdev->netdev = ndev;
	netif_napi_add(ndev, &net->napi, cnuas_poll);

	err = pci_request_irq(pdev, CNUAS_VECTOR_NET, cnuas_net_interrupt, NULL, net,
			      "cnuas-net@%s", pci_name(pdev));
	if (err)
		goto free_netdev;
	err = pci_request_irq(pdev, CNUAS_VECTOR_LINK, cnuas_link_interrupt, NULL, cdev,
			      "cnuas-link@%s", pci_name(pdev));
	if (err)
		goto free_net_irq;
	cnuas_follow_link(cdev);
	err = register_netdev(ndev);
	if (!err)
		return 0;

	pci_free_irq(pdev, CNUAS_VECTOR_LINK, cdev);
free_net_irq:
	pci_free_irq(pdev, CNUAS_VECTOR_NET, net);
free_netdev:
	free_netdev(ndev);
	cdev->netdev = NULL;
	return err;
}

void cnuas_netdev_remove(struct cnuas_dev *cdev)
{
	pci_free_irq(cdev->pdev, CNUAS_VECTOR_LINK, cdev);
	unregister_netdev(cdev->netdev);
	pci_free_irq(cdev->pdev, CNUAS_VECTOR_NET, netdev_priv(cdev->netdev));
	free_netdev(cdev->netdev);
}
