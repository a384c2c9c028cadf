#!/usr/bin/env bash
# usage: build.sh CACHE [KERNEL]
#
# Makes what a guest boots from, unless CACHE has it already, and prints its directory. It needs no root.
# KERNEL is a ROOT/boot/vmlinuz-RELEASE with its modules in ROOT/lib/modules/RELEASE; the default is Debian's.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C
sources=$(dirname "$(dirname "$(readlink -f "$0")")")
cache=$1
kernel=${2:-}

# What a guest may need before it can read any other module.
early_modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay ib_uverbs ib_umad rdma_ucm ib_ipoib
  virtio_net crc32_generic rdma_rxe virtio_blk crc32c_generic ext4)

say() { echo "cnuas: $*" >&2; }
fail() {
  say "$*"
  exit 1
}

# need COMMAND:PACKAGE...
need() {
  local pair
  for pair in "$@"; do
    command -v "${pair%:*}" >/dev/null || fail "guests need ${pair%:*}; install the package ${pair#*:}"
  done
}

# quietly WHAT COMMAND...: shows the command's output only if it fails.
quietly() {
  "${@:2}" >"$work/log" 2>&1 && return
  tail -n 40 "$work/log" >&2
  fail "cannot $1"
}

# Guests boot seconds sooner if they need not decompress the kernel. The offsets are the x86 boot protocol's.
extract_vmlinux() {
  local sectors payload
  sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
  payload=$(od -An -tu4 -j $((0x248)) -N4 "$1")
  xz -dc --single-stream < <(tail -c +$(((sectors + 1) * 512 + payload + 1)) "$1") >"$2"
}

fetch_debian_kernel() {
  local release root=$work/root package
  need dpkg-deb:dpkg xz:xz-utils
  release=$(apt-cache depends linux-image-amd64 2>/dev/null | sed -n 's/^ *Depends: linux-image-//p') || true
  [[ $release ]] || fail "apt knows no linux-image-amd64; run \`apt-get update\`, or give a kernel with --kernel"
  say "fetching Debian's Linux $release and its headers (85 MB, once)"
  # shellcheck disable=SC2046
  quietly "download the kernel; try \`apt-get update\`" env -C "$work" apt-get download \
    "linux-image-$release" "linux-headers-$release" \
    $(apt-cache depends "linux-headers-$release" | grep -oE 'linux-(headers-.*-common|kbuild-.*)$')
  say "unpacking it"
  for package in "$work"/*.deb; do dpkg-deb -x "$package" "$root"; done
  [[ -d $root/lib ]] || ln -s usr/lib "$root/lib"
  # The packages expect to be installed at /.
  sed -i "s|/usr/src/|$cache/debian&|" "$root/usr/src/linux-headers-$release/Makefile"
  ln -sfn "$cache/debian/usr/src/linux-headers-$release" "$root/lib/modules/$release/build"
  extract_vmlinux "$root/boot/vmlinuz-$release" "$root/boot/vmlinux-$release"
  mv "$root" "$cache/debian"
}

# fingerprint FOLDER...: of those sources, and what they are built against.
fingerprint() {
  {
    (cd "$sources" && find "$@" -type f -print0 | sort -z | xargs -0 sha256sum)
    stat -Lc '%n %s %Y' "$kernel"
    echo "$verbs_interface"
  } | sha256sum | cut -c1-16
}

build_modules() {
  local options=() entry
  say "building the drivers for Linux $release"
  cp -r "$sources/modules" "$sources/abi" "$work"
  [[ $root != "$cache/debian" ]] || options+=(KCFLAGS=-Werror)
  ! command -v ccache >/dev/null || options+=(DEBIAN_KERNEL_USE_CCACHE=1)
  quietly "build the drivers" make -C "$modules/build" -j "$(nproc)" M="$work/modules" "${options[@]}" modules

  # The guest lays the image's own modules over the kernel's, so one index must cover both.
  local merged=$work/merged/lib/modules/$release
  mkdir -p "$merged/updates"
  for entry in "$work"/modules/*/*.ko; do strip -g -o "$merged/updates/${entry##*/}" "$entry"; done
  ln -s "$modules/kernel" "$modules"/modules.{order,builtin,builtin.modinfo} "$merged"
  quietly "index the modules" depmod -b "$work/merged" "$release"
  mv "$work/merged" "$drivers"
}

# The provider depends on the private interface of one rdma-core. Without it, guests use the rxe provider.
build_programs() {
  local compile=(gcc -O2 -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE -I "$sources/abi" -s)
  say "building the agent and the verbs provider"
  quietly "build the agent" "${compile[@]}" -static -o "$initramfs/cnuas/agent" "$sources"/agent/*.c
  [[ $verbs_interface == *verbs_register_driver_34* ]] || return 0
  quietly "build the verbs provider" "${compile[@]}" -shared -fPIC -fvisibility=hidden -Wl,-z,defs \
    -o "$initramfs/cnuas/libcnuas-rdmav34.so" "$sources"/provider/*.c -libverbs
}

pack_initramfs() {
  local merged=$drivers/lib/modules/$release own file
  mapfile -t own < <(basename -s .ko "$merged"/updates/*.ko)
  printf '%s\n' "${own[@]}" >"$initramfs/cnuas/modules"
  mkdir -p "$initramfs/lib/modules/$release"
  # Checking a signature and type information takes an emulated processor longer than the rest of loading.
  modprobe -d "$drivers" -S "$release" -C /dev/null --show-depends -a "${early_modules[@]}" "${own[@]}" 2>/dev/null |
    awk '$1 == "insmod" { print $2 }' | sort -u | while read -r file; do
    if [[ $file == *.ko ]]; then strip -g -R .BTF -o "$initramfs/lib/modules/$release/${file##*/}" "$file"; else
      cp "$file" "$initramfs/lib/modules/$release"
    fi
  done || true
  cp "$modules"/modules.{order,builtin,builtin.modinfo} "$initramfs/lib/modules/$release"
  quietly "index the early modules" depmod -b "$initramfs" "$release"
  install -D "$(command -v busybox)" "$initramfs/cnuas/busybox"
  install "$sources/image/init.sh" "$initramfs/init"
  mkdir "$work/image"
  (cd "$initramfs" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$work/image/initramfs"
  cp -r "$merged" "$work/image/modules"
  find "$work/image/modules" -maxdepth 1 -type l -delete
}

[[ $cache =~ ^[[:alnum:]/._+@-]+$ ]] ||
  fail "Linux's build cannot work in '$cache'; set CNUAS_CACHE to a path without spaces or punctuation"
mkdir -p "$cache/images"
exec 9>"$cache/lock"
flock -n 9 || { say "waiting for another build of the guests' image" && flock 9; }
# Always the same place, so that ccache recognises the drivers.
work=$cache/work
rm -rf "$work"
mkdir "$work"
trap 'rm -rf "$work"' EXIT

need busybox:busybox-static depmod:kmod gcc:gcc make:make
if [[ -z $kernel ]]; then
  [[ -d $cache/debian ]] || fetch_debian_kernel
  kernel=$(echo "$cache"/debian/boot/vmlinux-*)
fi
release=${kernel##*/vmlinu[xz]-}
root=$(dirname "$(dirname "$kernel")")
modules=${root%/}/lib/modules/$release
[[ -r $kernel ]] || fail "cannot read the kernel $kernel"
[[ -d $modules/kernel && -d $modules/build ]] ||
  fail "the kernel $kernel must be named vmlinuz-RELEASE, with its modules and its build tree in $modules"

verbs_interface=$(grep -aom1 'verbs_register_driver_[0-9]*' "$(gcc -print-file-name=libibverbs.so)" 2>/dev/null || true)
drivers=$cache/images/drivers-$(fingerprint modules abi)
image=$cache/images/$(fingerprint .)

if [[ ! -d $image ]]; then
  ! ldd "$(command -v busybox)" >/dev/null 2>&1 || fail "guests need a static busybox; install the package busybox-static"
  initramfs=$work/initramfs
  mkdir -p "$initramfs/cnuas"
  [[ -d $drivers ]] || build_modules
  build_programs
  pack_initramfs
  ln -s "$kernel" "$work/image/kernel"
  readlink -f "$modules" >"$work/image/kernel-modules"
  find "$cache/images" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
  mv "$work/image" "$image"
fi
touch -c "$image" "$drivers"
echo "$image"
