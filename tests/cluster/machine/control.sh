#!/usr/bin/env bash
# The cluster's first process: its network, its view of the disks, and the control plane.
# The argument is the cluster's folder, by which up.sh recognises the process.
set -euo pipefail
# shellcheck source=tests/cluster/machine/common.sh
source "$(dirname "$0")/common.sh"
begin control

# In this mount namespace, and so on the nodes, only the cluster's folder can be written.
findmnt --list --noheadings --output TARGET | while read -r target; do
  [[ $target =~ ^/(proc|sys|dev)(/|$) || ! -e $target ]] || mount -o remount,bind,ro "$target"
done
mount --bind "$STATE" "$STATE"
mount -o remount,bind,rw "$STATE"
# etcd and the nodes' disks are in memory, which is quick, and takes overlays on any machine.
mount --mkdir -t tmpfs none "$STATE/disks"

echo 1 >/proc/sys/net/ipv4/ip_forward
{
  echo "link set lo up"
  echo "link add control up type bridge"
  echo "addr add $API/24 dev control"
  echo "route add 10.96.0.0/16 dev control"
  for number in $(seq "$(<"$STATE/nodes")"); do
    echo "link add node$number up address 02:00:00:00:00:$(printf %02x "$number") type bridge"
    echo "addr add $(subnet_of "node$number").1/24 dev node$number"
  done
} | ip -batch -

"$MACHINE/daemon.sh" start etcd kube-apiserver
until_ok kubectl get --raw /readyz
"$MACHINE/daemon.sh" start kube-controller-manager kube-scheduler
touch "$STATE/control.ready"
until_ok kubectl get node node1
"$MACHINE/daemon.sh" start kube-proxy
stay control
