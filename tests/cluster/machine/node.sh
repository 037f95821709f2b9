#!/usr/bin/env bash
# A node's first process: node.sh FOLDER NAME. Nodes share the network, and nothing else.
set -euo pipefail
# shellcheck source=tests/cluster/machine/common.sh
source "$(dirname "$0")/common.sh"
node=$2
begin "$node"

# What survives a reboot.
for folder in /var/lib /usr/local /tmp; do
  mkdir -p "$STATE/disks/$node$folder"
done
chmod 1777 "$STATE/disks/$node/tmp"
for folder in /var/lib /usr/local /tmp; do cover "$folder" --bind "$STATE/disks/$node$folder"; done
cover /var/log --bind "$STATE/log/$node"

# What does not.
cover /run -t tmpfs -o mode=755 none
cover /dev/shm -t tmpfs -o nosuid,nodev none
mount -t proc none /proc
mount -t sysfs none /sys
mount -t tmpfs none /sys/fs/cgroup
# A user namespace may mount a procfs only while one exists with nothing mounted over it.
mount --mkdir -t proc none /run/proc

# Fresh mounts show only the node's own cgroups.
while read -r folder controllers; do
  if [[ $controllers == - ]]; then
    mount --mkdir -t cgroup2 none "$folder"
  else
    mount --mkdir -t cgroup -o "$controllers" none "$folder"
  fi
done <"$STATE/hierarchies"
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
  mkdir /sys/fs/cgroup/daemons
  echo 1 >/sys/fs/cgroup/daemons/cgroup.procs
  make_cgroup /sys/fs/cgroup/daemons
fi

# The kubelet would set these for the whole machine, so it is shown copies.
for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
  "kernel/random/boot_id=$(</proc/sys/kernel/random/uuid)"; do
  setting=${pair%=*}
  echo "${pair#*=}" >"/run/${setting//\//.}"
  mount --bind "/run/${setting//\//.}" "/proc/sys/$setting"
done

mount --make-rshared / # Among the node's own mounts only.
echo "$node" >/proc/sys/kernel/hostname

"$MACHINE/daemon.sh" start "$node-containerd"
until_ok ctr version
for name in pause busybox; do ctr images import "$STATE/images/$name.tar" >/dev/null; done
"$MACHINE/daemon.sh" start "$node-kubelet"
stay "$node"
