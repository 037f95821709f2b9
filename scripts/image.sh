#!/usr/bin/env bash
# image.sh [ARCHIVE [NAME]]: packs what build/ (or $ALIQUOT_BUILD) installs as its runtime, and the
# system libraries that this needs, into an OCI archive, with no daemon and no registry. Equal
# inputs give equal bytes.
# image.sh --folder FOLDER: puts the image's files in a new folder instead.
set -euo pipefail

source_root=$(realpath "$(dirname "$0")/..")
build=${ALIQUOT_BUILD:-$source_root/build}
oldest_glibc=${ALIQUOT_OLDEST_GLIBC:-2.17}
version=$(sed -n 's/^appVersion: //p' "$source_root/deploy/aliquot/Chart.yaml")

die() {
  echo "image.sh: $*" >&2
  exit 1
}

folder=
if [[ $# == 2 && $1 == --folder ]]; then
  folder=$2
  [[ ! -e $folder ]] || die "$folder exists already"
  shift 2
fi
archive=${1:-$build/aliquot-image.tar}
name=${2:-localhost/aliquot:$version}
[[ $# -le 2 && $archive != -* ]] || die "usage: $0 [ARCHIVE [REGISTRY/NAME:TAG]] | --folder FOLDER"
[[ $name =~ ^[a-z0-9][a-z0-9._:-]*(/[a-z0-9][a-z0-9._-]*)+:[A-Za-z0-9_][A-Za-z0-9._-]*$ ]] ||
  die "'$name' is not of the form REGISTRY/NAME:TAG"
case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) die "no image can be made on $(uname -m)" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=${folder:-$work/root}
layout=$work/layout

# The libraries that our files link to, and those that NVIDIA's will once the runtime adds them.
system_libraries() {
  local linked libc
  linked=$(cd "$root/opt/aliquot" && find bin lib -type f -exec ldd {} +)
  ! grep 'not found' <<<"$linked" >&2 || die "a library is missing on this machine"
  linked=$(grep -oP '(=> |^\t)\K/\S+' <<<"$linked" | sort -u)
  libc=$(grep -m 1 '/libc\.so\.6$' <<<"$linked")
  printf '%s\n' "$linked" "${libc%/*}"/lib{dl.so.2,m.so.6,pthread.so.0,rt.so.1} | sort -u
}

# The copyright files of the Debian packages that these files come from.
notices() {
  command -v dpkg-query >/dev/null || return 0
  { dpkg-query -S "$@" "${@/#//usr}" 2>/dev/null || true; } |
    sed -n 's|^\([a-z0-9.+-]*\):.*|/usr/share/doc/\1/copyright|p' | sort -u
}

# Every program in a pod loads the library, and does not start if its glibc is too old for that.
require_old_glibc() {
  local newest
  # Only the versions that it needs: it also defines some, for dlsym.
  newest=$(LC_ALL=C objdump -p "$root/opt/aliquot/lib/libaliquot.so" |
    sed -n '/^Version References/,$ s/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
  [[ $(printf '%s\n' "$newest" "$oldest_glibc" | sort -V | tail -n 1) == "$oldest_glibc" ]] ||
    die "libaliquot.so needs glibc $newest, so no program would start in a pod with an older one." \
      "Run 'make build' with micromamba on the path, or accept that with ALIQUOT_OLDEST_GLIBC=$newest"
}

fill_root() {
  local file libraries
  mkdir -p "$root"/{etc,usr/bin,usr/lib,usr/lib64}
  for file in bin lib lib64; do ln -s "usr/$file" "$root/$file"; done
  DESTDIR='' cmake --install "$build" --component runtime --prefix "$(realpath "$root")/opt/aliquot" \
    >/dev/null || die "$build cannot be installed: run 'make build'"
  require_old_glibc
  chmod -R +x "$root"/opt/aliquot/{bin,lib}
  system_libraries >"$work/libraries"
  mapfile -t libraries <"$work/libraries"
  for file in "${libraries[@]}"; do install -D "$file" "$root$file"; done
  # `aliquot top` needs terminfo. NVIDIA's runtime picks its library folder by debian_version.
  for file in /lib/terminfo/x/xterm{,-256color} /etc/debian_version $(notices "${libraries[@]}"); do
    [[ ! -f $file ]] || install -D -m 644 "$file" "$root$file"
  done
  chmod -R u=rwX,go=rX "$root"
  install -d -m 1777 "$root/tmp"
}

pack() { tar --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 --numeric-owner -c "$@"; }

# store NAME: keeps standard input as a blob, and notes its digest and size under NAME.
declare -A digest size
store() {
  cat >"$work/blob"
  digest[$1]=$(sha256sum <"$work/blob" | cut -d ' ' -f 1)
  size[$1]=$(stat -c %s "$work/blob")
  mv "$work/blob" "$layout/blobs/sha256/${digest[$1]}"
}

# descriptor NAME TYPE: the members of a JSON object that points at a blob.
descriptor() {
  printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %s' \
    "$2" "${digest[$1]}" "${size[$1]}"
}

umask 022
fill_root
[[ -z $folder ]] || exit 0
mkdir -p "$layout/blobs/sha256"
pack -C "$root" -f "$work/layer" .
store layer <"$work/layer"
store config <<EOT
{"architecture": "$architecture", "os": "linux",
 "config": {"Env": ["PATH=/opt/aliquot/bin:/usr/bin"], "Cmd": ["aliquot", "--help"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest[layer]}"]}}
EOT
store manifest <<EOT
{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
 "config": {$(descriptor config config.v1+json)},
 "layers": [{$(descriptor layer layer.v1.tar)}]}
EOT
cat >"$layout/index.json" <<EOT
{"schemaVersion": 2, "manifests": [{$(descriptor manifest manifest.v1+json),
 "annotations": {"io.containerd.image.name": "$name", "org.opencontainers.image.ref.name": "$name"}}]}
EOT
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
# For versions of `docker load` that do not read the OCI index.
cat >"$layout/manifest.json" <<EOT
[{"Config": "blobs/sha256/${digest[config]}", "RepoTags": ["$name"],
  "Layers": ["blobs/sha256/${digest[layer]}"]}]
EOT
pack -C "$layout" -f - blobs index.json manifest.json oci-layout >"$archive"
echo "$name is in $archive"
