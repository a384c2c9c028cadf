# shellcheck shell=bash
# How ./dev, which reads this file, gets the programs and libraries that a command needs.

# install GROUP...: installs what is missing from tools/packages/GROUP.txt.
install() {
  local group package missing=() as_root=()
  for group in "$@"; do
    while read -r package; do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done < <(grep '^[a-z]' "tools/packages/$group.txt")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "dev: no apt-get here; assuming that you have the equivalents of: ${missing[*]}" >&2
    return 0
  fi
  echo "dev: installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  # A new package may enable a part that the last configuration left out.
  rm -f build/build.ninja
}

install_web() {
  install web
  command -v npm >/dev/null || install node
}

# from_conda_forge PACKAGE: puts it in $scratch/env until this script ends.
from_conda_forge() {
  command -v micromamba >/dev/null || { echo "dev: this command needs micromamba on PATH" >&2 && exit 1; }
  # Not under build/, which the unprivileged user that the tests run as may be unable to read.
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  chmod 755 "$scratch"
  micromamba create --yes --quiet --prefix "$scratch/env" --override-channels --channel conda-forge "$1"
}
