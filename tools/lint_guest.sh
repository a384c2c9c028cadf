#!/usr/bin/env bash
# usage: lint_guest.sh FILE...
# Checks guests' C: its style with the kernel's checkpatch, and the programs with warnings as errors.
# The modules are compiled that way whenever an image is built for Debian's kernel.
set -euo pipefail

# Debian ships checkpatch only inside the kernel's source.
scripts=${XDG_CACHE_HOME:-$HOME/.cache}/cnuas/checkpatch
if [[ ! -x $scripts/checkpatch.pl ]]; then
  mkdir -p "$scripts"
  tar -xf /usr/src/linux-source-6.1.tar.xz -C "$scripts" --strip-components 2 --occurrence \
    linux-source-6.1/scripts/{spelling.txt,const_structs.checkpatch,checkpatch.pl}
fi

status=0
for file in "$@"; do
  # The first two need the kernel's tree. The rest are for kernel code only, or misread our macros for types.
  ignored=SPDX_LICENSE_TAG,FILE_PATH_CHANGES
  if [[ $file != guest/modules/* ]]; then
    ignored+=,PREFER_KERNEL_TYPES,PREFER_DEFINED_ATTRIBUTE_MACRO,NEW_TYPEDEFS,COMPLEX_MACRO,CAMELCASE,BIT_MACRO
    ignored+=,USE_NEGATIVE_ERRNO,FUNCTION_ARGUMENTS,LINE_SPACING
    [[ $file != *.c ]] || gcc -fsyntax-only -Wall -Wextra -Werror -Wno-unused-parameter -D_GNU_SOURCE \
      -I abi "$file" || status=1
  fi
  "$scripts/checkpatch.pl" --no-tree --terse --no-summary --show-types --ignore "$ignored" -f "$file" || status=1
done
exit $status
