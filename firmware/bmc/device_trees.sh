#!/usr/bin/env bash
# usage: device_trees.sh CACHE OUTPUT
#
# Compiles the boards' device trees into OUTPUT, against the AST2600's description in Debian's Linux source.
set -euo pipefail
sources=$(dirname "$(readlink -f "$0")")/../meta-cnuas/recipes-kernel/linux/linux-aspeed
linux=$1/linux

if [[ ! -d $linux ]]; then
  mkdir -p "$linux.partial"
  tar -xf /usr/src/linux-source-6.1.tar.xz -C "$linux.partial" --strip-components 1 --wildcards \
    '*/arch/arm/boot/dts/'{aspeed-g6*,openbmc-flash-layout*}.dtsi 'linux-source-6.1/include/dt-bindings'
  mv "$linux.partial" "$linux"
fi

mkdir -p "$2"
# The warnings are about Linux's part.
for source in "$sources"/*.dts; do
  cpp -nostdinc -undef -x assembler-with-cpp -I "$linux/include" -I "$linux/arch/arm/boot/dts" "$source" |
    dtc -q -O dtb -o "$2/$(basename "$source" .dts).dtb"
done
