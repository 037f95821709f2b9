#!/usr/bin/env bash
# image.sh ARCHIVE NAME [FILE...]: a one-layer image of busybox, with these programs in
# /usr/local/bin and the libraries that they need. The driver's libraries are left to the node.
set -euo pipefail
# shellcheck source=tests/cluster/machine/common.sh
source "$(dirname "$0")/common.sh"

work=$(mktemp -d "$STATE/image.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root

install -D "$(find "$TOOLS/containers" -path '*/bin/busybox' -print -quit)" "$root/bin/busybox"
install -d -m 1777 "$root/tmp"
"$root/bin/busybox" --install "$root/bin"
if (($# > 2)); then
  # The parts of glibc that a driver needs, and the loader, which ldd omits for a Go program.
  mapfile -t glibc < <(ldd /bin/sh | grep -oP '/\S+')
  cp -L --parents -t "$root" "${glibc[@]}" "${glibc[0]%/*}"/lib{dl.so.2,pthread.so.0,rt.so.1}
fi
for program in "${@:3}"; do
  install -D -t "$root/usr/local/bin" "$program"
  { ldd "$program" 2>/dev/null || true; } | { grep -Ev 'libcuda|libnvidia' || true; } |
    awk '{for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i}' |
    xargs -r cp -L --parents -t "$root"
done
chmod -R a+rX "$root"

tar -C "$root" -cf "$work/layer.tar" .
digest=$(openssl dgst -sha256 -r "$work/layer.tar")
cat >"$work/config.json" <<EOT
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/bin"], "Cmd": ["sleep", "inf"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
EOT
cat >"$work/manifest.json" <<EOT
[{"Config": "config.json", "RepoTags": ["$2"], "Layers": ["layer.tar"]}]
EOT
tar -C "$work" -cf "$1" manifest.json config.json layer.tar
