#!/usr/bin/env bash
# usage: build.sh CACHE OUTPUT
#
# Makes what an AST2600 BMC boots from: Debian's armhf kernel, our device trees, and an initramfs with our
# services cross-compiled. Debian's armhf packages are unpacked in CACHE. It needs no root.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C
here=$(dirname "$(readlink -f "$0")")
mkdir -p "$1" "$2"
cache=$(readlink -f "$1")
output=$(readlink -f "$2")
armhf=$cache/armhf
libraries=("$armhf"/{,usr/}lib/arm-linux-gnueabihf)

say() { echo "bmc-image: $*" >&2; }

# An apt of its own, with the system's sources, so that the system need not know the architecture.
apt() {
  "apt-$1" -qq -o Dir::State="$work/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$work/apt" \
    -o APT::Architecture=armhf -o APT::Architectures=armhf -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" \
    "${@:2}"
}

fetch_packages() {
  local package
  say "fetching Debian's armhf packages (once)"
  mkdir -p "$work"/apt/{lists,archives}/partial
  apt get update
  apt get install -y --download-only --no-install-recommends busybox-static dbus-daemon openipmi libfmt9 \
    libmicrohttpd12 libmodbus5 libstdc++6 >/dev/null
  # These come without what they depend on: the compiler has its own C library, and the kernel needs nothing.
  (cd "$work/apt/archives" && apt get download lib{fmt,gnutls28,microhttpd,modbus,systemd}-dev nlohmann-json3-dev \
    "$(apt cache depends linux-image-armmp | sed -n 's/^ *Depends: //p')")
  for package in "$work"/apt/archives/*.deb; do dpkg-deb -x "$package" "$work/armhf"; done
  depmod -b "$work/armhf" "$(basename "$work"/armhf/lib/modules/*)"
  mv "$work/armhf" "$armhf"
}

compile_services() {
  say "cross-compiling the services"
  cmake -S "$here" -B "$cache/services" --fresh -G Ninja -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_CXX_COMPILER=arm-linux-gnueabihf-g++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_CXX_FLAGS="-O2 -Wno-psabi" \
    -DCMAKE_FIND_ROOT_PATH="$armhf" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    -DCMAKE_EXE_LINKER_FLAGS="-s -Wl,-rpath-link,${libraries[0]}:${libraries[1]}" -DCMAKE_SKIP_RPATH=ON >/dev/null
  cmake --build "$cache/services" --parallel "$(nproc)"
  cmake --install "$cache/services" --prefix "$root" >/dev/null
}

# add_libraries FILE...: those that they need, and those that those need.
add_libraries() {
  local name
  for name in $(readelf -d "$@" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    [[ ! -e $root/lib/$name ]] || continue
    cp "$(find "${libraries[@]}" -maxdepth 1 -name "$name" -print -quit)" "$root/lib/$name"
    add_libraries "$root/lib/$name"
  done
}

pack_initramfs() {
  local release module
  release=$(basename "$armhf"/lib/modules/*)
  cp "$armhf"/usr/bin/{dbus-daemon,ipmi_sim} "$root/bin"
  add_libraries "$root"/bin/*
  cp "$armhf/bin/busybox" "$root/bin"
  install "$here/init.sh" "$root/init"
  while read -r module; do
    cp "$module" "$root/modules"
    basename "$module" >>"$root/modules/order"
  done < <(modprobe -d "$armhf" -S "$release" -C /dev/null --show-depends -a gpio-aspeed mdio-aspeed realtek ftgmac100 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
  cp "$armhf/boot/vmlinuz-$release" "$output/kernel"
  (cd "$root" && find . | busybox cpio -o -H newc -R 0:0 2>/dev/null) >"$work/initramfs"
  mv "$work/initramfs" "$output"
}

exec 9>"$cache/lock"
flock 9
work=$(mktemp -d -p "$cache")
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root"/{bin,lib,modules}

[[ -d $armhf ]] || fetch_packages
"$here/device_trees.sh" "$cache" "$output"
compile_services
pack_initramfs
say "it is in $output"
