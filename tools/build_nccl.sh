#!/usr/bin/env bash
# usage: build_nccl.sh all|subset DIRECTORY
# Builds NVIDIA's open-source NCCL for Cnuas, from Debian's source package, unmodified and by its own Makefile.
# DIRECTORY gets include/ and lib/. Nothing is done if it is up to date.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..
destination=$(realpath -m "$2")
cache=${CNUAS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cnuas}/nccl
home=$("$root/build/bin/cnuas-cc" --home)

case $1 in
  all) functions= ;;
  # NCCL has a kernel for each collective, operation, type, algorithm and protocol. These take a tenth of the time.
  subset) functions='AllReduce Sum f32 (RING|TREE) *|AllGather RING *|SendRecv' ;;
  *) echo "build_nccl.sh: give 'all' or 'subset', not '$1'" >&2 && exit 2 ;;
esac

# Debian 13 has the package, in contrib. The list of sources is a private one, on the system's own mirror.
fetch_source() {
  local mirror apt work
  # shellcheck disable=SC2016,SC1091
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" 'Component: main' | sed -n 1p)
  [[ $mirror ]] || { echo "build_nccl.sh: apt knows no Debian mirror; put NCCL's nvidia-nccl_*.orig.tar.gz in $cache" >&2 && exit 1; }
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$cache"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie contrib" >"$work/sources.list"
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
       -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source --download-only nvidia-nccl)
  mv "$work"/nvidia-nccl_*.orig.tar.gz "$cache"
  rm -rf "$work"
}

compgen -G "$cache/nvidia-nccl_*.orig.tar.gz" >/dev/null || fetch_source
archives=("$cache"/nvidia-nccl_*.orig.tar.gz)

# NCCL's Makefile does not see a change to the compiler, or to the headers of device code.
inputs=$({
  echo "$functions $home"
  find "${archives[-1]}" "$root"/src/gpu/{compiler,include} -type f -print0 | sort -z | xargs -0 cat
} | sha256sum)
[[ $(cat "$destination/built-from" 2>/dev/null) != "$inputs" ]] || exit 0

echo "build_nccl.sh: building ${archives[-1]##*/} ($1) into $destination" >&2
rm -rf "${destination:?}"/{built-from,source,include,lib,obj}
mkdir -p "$destination/source"
tar -xf "${archives[-1]}" -C "$destination/source" --strip-components=1
# With these, ccache keeps the host code from one build to the next.
export PATH=/usr/lib/ccache:$PATH CCACHE_BASEDIR=$destination
make -C "$destination/source" -j"$(nproc)" src.build CUDA_HOME="$home" BUILDDIR="$destination" \
  ${functions:+ONLY_FUNCS="$functions"} >"$destination/make.log" 2>&1 ||
  { tail -n 30 "$destination/make.log" >&2 && exit 1; }
rm -rf "$destination/obj"
echo "$inputs" >"$destination/built-from"
