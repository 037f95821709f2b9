#!/usr/bin/env bash
# A real Kubernetes in namespaces of its own: no Docker, no registry and no route out.
# Needs root, and `scripts/setup.sh e2e`. K8S_STATE names the cluster's folder.
#
#   up.sh up                    start a cluster of K8S_NODES nodes (1)
#   up.sh hold                  up, then down when stdin ends: so it goes with its caller
#   up.sh run CMD...            run CMD on the cluster's network, with kubectl and helm set up
#   up.sh on NODE CMD...        run CMD in a node's namespaces, with ctr set up too
#   up.sh load FILE...          give every node these image archives
#   up.sh image NAME [FILE...]  load localhost/NAME:dev: busybox, these programs, their libraries
#   up.sh kill-kubelet NODE     SIGKILL; its pods keep running
#   up.sh start-kubelet NODE
#   up.sh reboot NODE           end all its processes and mounts, and empty /run and /dev/shm
#   up.sh scheduler [YAML]      restart the stock kube-scheduler with this added to its settings
#   up.sh down                  end everything, and delete the cluster's folder
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=tests/cluster/machine/common.sh
source "$HERE/machine/common.sh"

# Prints the PID of the first process of "control" or of a node. Fails if that is not running.
first_pid() {
  local pid
  { read -r pid <"$STATE/$1.pid" && grep -qxzF "$STATE" "/proc/$pid/cmdline"; } 2>/dev/null &&
    echo "$pid"
}

# enter PART NSENTER_ARGUMENT...
enter() {
  local pid
  pid=$(first_pid "$1") || die "$1 is not running in $STATE"
  nsenter --target "$pid" "${@:2}"
}

run() { enter control --net "$@"; }
on() { enter "$1" --net --mount --pid --ipc --uts --cgroup "${@:2}"; }
nodes() { seq -f 'node%.0f' "$(<"$STATE/nodes")"; }

load() {
  local node file
  for file in "$@"; do
    for node in $(nodes); do on "$node" ctr images import - <"$file" >/dev/null; done
  done
}

image() {
  "$HERE/machine/image.sh" "$STATE/images/$1.tar" "localhost/$1:dev" "${@:2}"
  load "$STATE/images/$1.tar"
  rm "$STATE/images/$1.tar"
}

# await WHAT CMD...
await() {
  local deadline=$((SECONDS + PATIENCE))
  until "${@:2}" &>/dev/null; do
    if [[ -e $STATE/failed ]] || ((SECONDS > deadline)); then
      tail -n 5 "$STATE"/log/*.log | cut -c -300 >&2
      die "waited in vain for $1: read $STATE/log, then run 'up.sh down'"
    fi
    sleep 0.1
  done
}

# Makes the cgroups of a part in every hierarchy, and moves this shell there.
join_cgroups() {
  local cgroup
  while read -r cgroup; do
    make_cgroup "$cgroup/$1"
    echo "$BASHPID" >"$cgroup/$1/cgroup.procs"
  done <"$STATE/cgroups"
}

# Kills a part's first process, and with it the rest. A cgroup can go only when they all have.
end() {
  local pid cgroup deadline=$((SECONDS + PATIENCE))
  while read -r cgroup; do
    cgroup+=/${2:-}
    until [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete 2>/dev/null; do
      if pid=$(first_pid "$1"); then kill -KILL "$pid" 2>/dev/null || true; fi
      ((SECONDS < deadline)) || die "processes remain in $cgroup"
      sleep 0.1
    done
  done <"$STATE/cgroups"
}

boot() {
  rm -f "$STATE/$1.ready" "$STATE/$1"-*.pid
  (
    join_cgroups "$1"
    enter control --net --mount --pid setsid --fork \
      unshare --mount --pid --ipc --uts --cgroup --fork "$HERE/machine/node.sh" "$STATE" "$1"
  ) </dev/null &>>"$STATE/log/$1.log"
}

reboot() {
  end "$1" "$1"
  boot "$1"
  await "$1" test -e "$STATE/$1.ready"
}

kill-kubelet() { on "$1" "$HERE/machine/daemon.sh" kill "$1-kubelet"; }
start-kubelet() { on "$1" "$HERE/machine/daemon.sh" start "$1-kubelet"; }

scheduler() {
  "$HERE/machine/configure.sh" scheduler "${1:-}"
  enter control --net --mount --pid "$HERE/machine/daemon.sh" kill kube-scheduler
  (
    join_cgroups control
    enter control --net --mount --pid "$HERE/machine/daemon.sh" start kube-scheduler
  )
}

up() {
  local node name
  [[ ! -e $STATE ]] || die "$STATE exists: run 'up.sh down' first, or choose another K8S_STATE"
  hash kubelet containerd runc ip nft openssl || die "run 'scripts/setup.sh e2e' first"
  mkdir -m 700 "$STATE" "$STATE"/{log,images}
  touch "$STATE/cgroups"
  echo "${K8S_NODES:-1}" >"$STATE/nodes"
  "$HERE/machine/configure.sh" cgroups
  "$HERE/machine/configure.sh" control
  "$HERE/machine/configure.sh" scheduler "${K8S_SCHEDULER_EXTRA:-}"
  for node in $(nodes); do "$HERE/machine/configure.sh" node "$node"; done
  (
    join_cgroups control
    setsid --fork unshare --net --mount --pid --fork "$HERE/machine/control.sh" "$STATE"
  ) </dev/null &>"$STATE/log/control.log"
  for name in pause busybox; do
    "$HERE/machine/image.sh" "$STATE/images/$name.tar" "localhost/$name:dev"
  done
  await "the API server" test -e "$STATE/control.ready"
  for node in $(nodes); do boot "$node"; done
  for node in $(nodes); do
    await "$node" run kubectl wait --timeout 1s --for condition=Ready "node/$node"
  done
  await "the default account" run kubectl get serviceaccount/default configmap/kube-root-ca.crt
  echo "cluster ready in $SECONDS s: $STATE"
}

down() {
  [[ -e $STATE ]] || return 0
  [[ -f $STATE/cgroups ]] || die "$STATE was not made by this script"
  end control
  rm -rf --one-file-system "$STATE"
}

hold() {
  [[ ! -e $STATE ]] || die "$STATE exists: choose another K8S_STATE"
  trap down EXIT
  trap 'exit 1' HUP INT TERM PIPE
  up
  while read -r _; do :; done
}

case ${1:-}:$# in
  up:1 | hold:1 | down:1 | scheduler:[12] | reboot:2 | kill-kubelet:2 | start-kubelet:2) ;;
  run:1 | load:1 | image:1 | on:[12]) die "$1 needs more arguments" ;;
  run:* | load:* | image:* | on:*) ;;
  *) die "usage:"$'\n'"$(sed -n 's/^#   /  /p' "$HERE/up.sh")" ;;
esac
((EUID == 0)) || die "must run as root"
"$@"
