# shellcheck shell=bash disable=SC2034
# What all of the cluster's scripts share.

MACHINE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
PROJECT=$(realpath "$MACHINE/../../..")
STATE=$(realpath -m "${K8S_STATE:-${TMPDIR:-/tmp}/aliquot-cluster}")
TOOLS=$(realpath -m "$("$PROJECT/scripts/setup.sh" where)")
GATES=${K8S_FEATURE_GATES:-DRAConsumableCapacity=true}
API=10.244.0.1 # Node N has 10.244.N.1, which is also its pods' gateway.
PATIENCE=180

export K8S_STATE=$STATE ALIQUOT_TOOLS=$TOOLS KUBECONFIG=$STATE/admin.conf KUBECACHEDIR=$STATE/cache
export HELM_CACHE_HOME=$STATE/cache HELM_CONFIG_HOME=$STATE/cache HELM_DATA_HOME=$STATE/cache
export CONTAINERD_NAMESPACE=k8s.io NO_PROXY='*' no_proxy='*'
export PATH=$TOOLS/kubernetes/bin:$TOOLS/containers/usr/bin:$PATH:/usr/sbin

die() {
  echo "cluster: $*" >&2
  exit 1
}

subnet_of() { echo "10.244.${1#node}"; }
until_ok() { until "$@" &>/dev/null; do sleep 0.1; done; } # up.sh holds the deadline.

# Under cgroup v2 the parent must hand down its controllers. Under v1 a cpuset starts empty.
make_cgroup() {
  local file controller
  mkdir -p "$1"
  if [[ -e $1/../cgroup.controllers ]]; then
    for controller in cpuset cpu memory pids hugetlb; do
      grep -qw "$controller" "$1/../cgroup.controllers" || continue
      echo "+$controller" >"$1/../cgroup.subtree_control" ||
        die "the cgroup above $1 cannot hand down $controller: it must hold no processes"
    done
  elif [[ -e $1/cpuset.cpus ]]; then
    for file in cpus mems; do cat "$1/../cpuset.$file" >"$1/cpuset.$file"; done
  fi
}

# begin PART: what the first process of a new PID namespace does first.
begin() {
  local pid
  [[ $$ == 1 ]] || die "only up.sh runs this"
  trap 'touch "$STATE/failed"' EXIT
  read -r pid _ </proc/self/stat # This is still the machine's /proc.
  echo "$pid" >"$STATE/$1.pid"
}

# The shell reaps the namespace's orphans while it waits.
stay() {
  touch "$STATE/$1.ready"
  while true; do sleep inf || true; done
}

# cover FOLDER MOUNT_ARGUMENT...: mounts over a folder, and keeps what the cluster needs from it.
cover() {
  local folder=$1 path descriptor
  local -A kept=()
  for path in "$PROJECT" "$TOOLS" "$STATE"; do
    [[ $path == "$folder"/* ]] || continue
    exec {descriptor}<"$path"
    kept[$path]=$descriptor
  done
  mount "${@:2}" "$folder"
  for path in "$PROJECT" "$TOOLS" "$STATE"; do
    descriptor=${kept[$path]:-}
    [[ -n $descriptor ]] || continue
    mount --mkdir --no-canonicalize --rbind "/proc/self/fd/$descriptor" "$path"
    exec {descriptor}<&-
  done
}
