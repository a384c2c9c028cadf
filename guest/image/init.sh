#!/cnuas/busybox sh
# shellcheck shell=dash
# A guest's first process. It puts the file system together, brings the adapters up and becomes the agent.
# Each file in /blade is one setting from the lab.
set -eu
export PATH=/bin:/sbin:/usr/bin:/usr/sbin
/cnuas/busybox mkdir -p /bin /blade /changes /dev /host /new /proc /sys /system
/cnuas/busybox --install -s /bin
# A panic's backtrace would push the reason off the end of the console.
trap 'echo "cnuas: this blade could not start"; poweroff -f' EXIT

share() { mount -t 9p -o "trans=virtio,msize=512000,$3" "$1" "$2"; }
setting() { cat "/blade/$1"; }

# within TENTHS COMMAND...: true as soon as the command is.
within() {
  local tries=$(($1 * 5))
  shift
  until "$@" 2>/dev/null; do
    [ $((tries -= 1)) -gt 0 ] || return 1
    usleep 20000
  done
}

# What the guest writes there stays in its memory.
overlay() {
  mkdir -p "/changes$2/upper" "/changes$2/work" "/new$2"
  mount -t overlay -o "lowerdir=$1,upperdir=/changes$2/upper,workdir=/changes$2/work" overlay "/new$2"
}

# Installed software is cached, for speed. The rest is read afresh, so a program just compiled is there.
borrow_host_files() {
  local path name
  share host /host ro,cache=mmap
  mount -t tmpfs -o mode=755 root /new
  mount -t tmpfs changes /changes
  for path in /system/*; do
    name=${path#/system}
    case $name in /dev | /proc | /run | /sys) continue ;; esac
    if [ -L "$path" ]; then
      cp -P "$path" /new
    elif [ -d "$path" ]; then
      case $name in
        /bin | /etc | /lib* | /sbin | /usr) overlay "$path" "$name" ;;
        /tmp | /var) overlay "/host$name" "$name" ;;
        *)
          mkdir "/new$name"
          mount --bind "/host$name" "/new$name" || true
          ;;
      esac
    fi
  done
  chmod 1777 /new/tmp
}

mount_disk() {
  modprobe -a virtio_blk crc32c_generic ext4
  within 50 test -b /dev/vda
  if [ -b /dev/vda1 ]; then mount -t ext4 /dev/vda1 /new; else mount -t ext4 /dev/vda /new; fi
}

furnish_root() {
  local image modules work
  image=/system$(setting image)
  modules=/new/lib/modules/$(uname -r)
  work=$(setting work)
  mkdir -p /new/dev /new/proc /new/run /new/sys /new/etc/libibverbs.d "$modules" /dev/pts /dev/shm
  mount -t overlay -o "lowerdir=$image/modules:/system$(cat "$image/kernel-modules")" modules "$modules"
  mount -t devpts -o ptmxmode=666 devpts /dev/pts
  mount -t tmpfs shm /dev/shm
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
  mount -t tmpfs -o mode=755 run /new/run
  cp -r /cnuas /new/run/cnuas
  if [ "$work" != / ]; then
    mkdir -p "/new$work"
    share work "/new$work" cache=mmap
  fi
  hostname "$(setting name)"
  rm -f /new/etc/hosts
  cp /blade/hosts /new/etc/hosts
}

load_drivers() {
  local provider=/run/cnuas/libcnuas use_rxe=1 module
  set -- /new/usr/lib/*/libibverbs/librxe-rdmav34.so
  if [ "$(setting provider)" = cnuas ] && [ -e "$1" ] && [ -e "/new$provider-rdmav34.so" ]; then
    echo "driver $provider" >/new/etc/libibverbs.d/cnuas.driver
    use_rxe=0
  fi
  mkdir -p /new/etc/modprobe.d
  echo "options cnuas_ib rxe_provider=$use_rxe" >/new/etc/modprobe.d/cnuas.conf
  modprobe cnuas_ib rxe_provider=$use_rxe
  while read -r module; do modprobe "$module"; done </cnuas/modules
}

has_ipv4_gid() { grep -q :ffff: /sys/class/infiniband/*/ports/1/gids/1; }

# All of a blade's adapters are in one subnet, so each must answer for its own address only.
configure_network() {
  local index=0 address
  ip link set lo up
  echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
  echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce
  echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
  while read -r address; do
    echo 0 >"/proc/sys/net/ipv6/conf/$1$index/accept_dad"
    ip address add "$address/16" dev "$1$index"
    [ "$1" != eth ] || ip link set "$1$index" mtu 9000
    ip link set "$1$index" up
    if [ $index -gt 0 ]; then
      ip rule add from "$address" table $index
      ip route add default dev "$1$index" table $index
    fi
    index=$((index + 1))
  done </blade/addresses
}

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_console 9pnet_virtio 9p overlay ib_uverbs rdma_ucm
mount -t configfs configfs /sys/kernel/config || true
share blade /blade ro
share system /system ro,cache=loose
if [ -e /blade/disk ]; then mount_disk; else borrow_host_files; fi
furnish_root

case $(setting adapter) in
  roce)
    load_drivers
    configure_network cnuas
    within 20 has_ipv4_gid || true
    ;;
  ib)
    load_drivers
    modprobe -a ib_umad ib_ipoib
    configure_network ib
    # With no subnet manager there is nothing to wait for.
    if grep -q ACTIVE /sys/class/infiniband/*/ports/1/state; then
      within 100 grep -q 1 /sys/class/net/ib0/carrier || true
    fi
    ;;
  soft-roce)
    modprobe -a virtio_net crc32_generic rdma_rxe
    configure_network eth
    for device in /sys/class/net/eth*; do
      chroot /new /usr/bin/rdma link add "rxe${device##*eth}" type rxe netdev "${device##*/}"
    done
    within 20 has_ipv4_gid || true
    ;;
esac

port=$(echo /dev/vport*p1)
for name in dev proc sys; do mount --move /$name /new/$name; done
exec switch_root /new /run/cnuas/agent "$port"
