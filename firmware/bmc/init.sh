#!/bin/busybox sh
# shellcheck shell=dash
# An AST2600 BMC's first process. The kernel passes on `started`, the time at which QEMU started.
export PATH=/bin
/bin/busybox --install -s /bin
mkdir -p /dev /etc /proc /run/bmc /sys /var/lock
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
echo root:x:0:0::/:/bin/sh >/etc/passwd
echo root:x:0: >/etc/group
date -s "@$((${started:?} + $(cut -d. -f1 /proc/uptime)))" >/dev/null

while read -r module; do insmod "/modules/$module"; done </modules/order
ip link set lo up
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
until grep -q 1 /sys/class/net/eth0/carrier; do usleep 100000; done

cd /run/bmc || exit
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=/run/bmc/bus
setsid cttyhack sh &
# It ends with status 0 when the BMC is asked to restart. Anything else is a crash, which ends the machine.
while cnuas-bmcd /dev/ttyS2; do :; done
reboot -f
