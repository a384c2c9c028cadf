# shellcheck shell=bash
# `./dev install` and `./dev package`. ./dev reads this file, and provides install().

all_parts=(host sim gpu guest manage web)
# Where the preset `release` builds. The build in build/ leaves much unoptimised, to be quick.
release=build-release

# build_parts [PART...]: builds those parts of an installation, or all, and leaves their names in $parts.
build_parts() {
  local part
  (($#)) || set -- "${all_parts[@]}"
  parts=(host)
  for part in "$@"; do
    [[ " ${all_parts[*]} " == *" $part "* ]] ||
      { echo "dev: there is no part '$part', only: ${all_parts[*]}" >&2 && exit 2; }
    [[ " ${parts[*]} " == *" $part "* ]] || parts+=("$part")
  done
  install build python
  [[ " $* " != *" manage "* ]] || install manage
  [[ " $* " != *" web "* ]] || install_web
  cmake --preset release >/dev/null
  cmake --build "$release" --parallel "$(nproc)" --target "${parts[@]/#/part_}"
}

# install_parts [PREFIX [PART...]]
install_parts() {
  local part prefix as_root=()
  if [[ ${1:-} == -* || " ${all_parts[*]} " == *" ${1:-} "* ]]; then
    echo "usage: ./dev install [PREFIX [PART...]], such as: ./dev install ~/.local sim gpu" >&2 && exit 2
  fi
  # From where the user was, before ./dev moved to the checkout.
  prefix=$(env -C "$OLDPWD" realpath -m -- "${1:-$HOME/.local}")
  build_parts "${@:2}"
  mkdir -p "$prefix" 2>/dev/null && [[ -w $prefix ]] || as_root=(sudo)
  install demo
  [[ " ${parts[*]} " != *" gpu "* ]] || install gpu
  [[ " ${parts[*]} " != *" guest "* ]] || install guest
  [[ " ${parts[*]} " != *" manage "* ]] || parts+=(ast2600)
  # `./dev bmc-image` leaves its image in the developer's build.
  if [[ " ${parts[*]} " == *" ast2600 "* && -d build/lib/cnuas/firmware/bmc ]]; then
    mkdir -p "$release/lib/cnuas/firmware"
    cp -a build/lib/cnuas/firmware/bmc "$release/lib/cnuas/firmware"
  fi
  for part in "${parts[@]}"; do
    "${as_root[@]}" cmake --install "$release" --prefix "$prefix" --component "$part" --strip >/dev/null
  done
  # Installing writes these, and the next time may be without sudo.
  "${as_root[@]}" chown -R --reference="$release" "$release/share" "$release"/install_manifest_*.txt
  printf 'Installed. Try: %q demo\n' "$prefix/bin/cnuas"
}

# package_parts [PART...]
package_parts() {
  install package
  build_parts "$@"
  packaging/make_packages.sh "$release" build/packages "${parts[@]}"
}
