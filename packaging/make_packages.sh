#!/usr/bin/env bash
# usage: make_packages.sh BUILD OUT PART...
#
# Makes the folder OUT: a Debian package for each part, which must be built, and one tarball of them all.
set -euo pipefail
umask 022
here=$(dirname "$(readlink -f "$0")")
build=$(realpath "$1")
out=$(realpath -m "$2")
shift 2
work=$out/work

from_git() { git -C "$here" "$@" 2>/dev/null; }

# The parts must come from one build, so the version names the commit.
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
version+=$(TZ=UTC from_git log -1 --date=format-local:%Y%m%d%H%M%S --format=+git%cd.%h || true)
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(from_git log -1 --format=%ct || date +%s)}
export SOURCE_DATE_EPOCH
packager="${DEBFULLNAME:-$(from_git config user.name || id -un)}"
packager+=" <${DEBEMAIL:-$(from_git config user.email || echo "$(id -un)@$(uname -n)")}>"
tarball=cnuas-$version-linux-x86_64

# Debian's copyright files for the header-only libraries, whose licences ask to go with the programs.
add_notices() {
  local library
  for library in libcli11-dev libtomlplusplus-dev nlohmann-json3-dev; do
    install -D -m 644 "/usr/share/doc/$library/copyright" "$1/share/doc/cnuas/notices/${library%-dev}"
  done
}

# What Debian has otherwise than a plain prefix does.
follow_debian_policy() {
  local package=$1 share=debian/$1/usr/share
  [[ ! -d $share/zsh ]] || mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
  [[ ! -d $share/man ]] || gzip -9nr "$share/man"
  rm -f "$share/doc/$package/LICENSE"
  install -D -m 644 "$here/debian/copyright" "$share/doc/$package/copyright"
  gzip -9n <debian/changelog >"$share/doc/$package/changelog.gz"
  [[ ! -f $here/debian/$package.lintian-overrides ]] ||
    install -D -m 644 "$here/debian/$package.lintian-overrides" "$share/lintian/overrides/$package"
}

make_deb() {
  local package=$1 root=debian/$1 programs
  mkdir "$root/DEBIAN"
  touch "debian/$package.substvars"
  mapfile -t programs < <(find "$root/usr/lib/cnuas" -type f \( -path '*/cnuas/bin/*' -o -name '*.so' \))
  # Our libraries are private, and so have no version in their names.
  ((${#programs[@]} == 0)) || dpkg-shlibdeps -T"debian/$package.substvars" "${programs[@]}" \
    2> >(grep -v "can't extract name and version from library name 'libcnuas" >&2)
  dpkg-gencontrol -p"$package" -P"$root" -T"debian/$package.substvars"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  dpkg-deb --root-owner-group -Zxz -z1 --build "$root" "$out" >/dev/null
}

rm -rf "$out"
mkdir -p "$work/debian" "$work/$tarball/share/cnuas/depends"
cd "$work"
sed "/^Source:/r /dev/stdin" "$here/debian/control" <<<"Maintainer: $packager" >debian/control
printf 'cnuas (%s) unstable; urgency=medium\n\n  * Built from the source, whose history is in Git.\n\n -- %s  %s\n' \
  "$version" "$packager" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >debian/changelog

for part in "$@"; do
  package=cnuas-$part
  package=${package%-host}
  DESTDIR=$work/debian/$package cmake --install "$build" --prefix /usr --component "$part" --strip >/dev/null
  [[ $part != host ]] || add_notices "debian/$package/usr"
  cp -a "debian/$package/usr/." "$tarball"
  follow_debian_policy "$package"
  make_deb "$package"
  # What a user of the tarball must install, in the form that `apt-get satisfy` takes.
  grep -E '^(Depends|Recommends): ' "debian/$package/DEBIAN/control" | cut -d ' ' -f 2- | sed 's/, /\n/g' |
    grep -v '^cnuas' | sed 's/$/,/' >"$tarball/share/cnuas/depends/$part"
done
cp "$here/debian/copyright" "$tarball/share/doc/cnuas"
tar --sort=name --owner=0 --group=0 --mtime="@$SOURCE_DATE_EPOCH" -czf "$out/$tarball.tar.gz" "$tarball"

cd "$out"
rm -rf "$work"
sha256sum -- *.deb *.tar.gz >SHA256SUMS
du -h --apparent-size "$out"/*.{deb,tar.gz}
