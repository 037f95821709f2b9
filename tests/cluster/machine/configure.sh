#!/usr/bin/env bash
# Writes the cluster's settings: configure.sh cgroups | control | scheduler YAML | node NAME.
set -euo pipefail
# shellcheck source=tests/cluster/machine/common.sh
source "$(dirname "$0")/common.sh"
cd "$STATE"

# One cgroup for the cluster in each hierarchy. Under v1 it is below the caller's own. Under v2 a
# cgroup that holds processes can have no controlled children, so it is at the top.
cgroups() {
  local controllers path top
  while IFS=: read -r _ controllers path; do
    top=/sys/fs/cgroup/${controllers#name=}
    if [[ -z $controllers && -d ${top}unified ]]; then
      top+=unified
    elif [[ -z $controllers ]]; then
      path=/
    fi
    [[ -e $top/cgroup.procs ]] || continue
    [[ -d $top$path ]] || path=/ # In a container, only our own subtree is mounted.
    echo "${top%/} ${controllers:--}" >>hierarchies
    path=${top%/}${path%/}/aliquot-cluster.$$
    echo "$path" >>cgroups
    make_cgroup "$path"
  done </proc/self/cgroup
}

# identity FILE USER [GROUP]: a bearer token, and a kubeconfig that uses it.
identity() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$2,$2${3:+,$3}" >>tokens.csv
  cat >"$1.conf" <<EOT
{"apiVersion": "v1", "kind": "Config", "current-context": "e2e",
 "clusters": [{"name": "e2e", "cluster": {"server": "https://$API:6443",
                                          "certificate-authority": "$STATE/tls.crt"}}],
 "users": [{"name": "e2e", "user": {"token": "$token"}}],
 "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "e2e"}}]}
EOT
}

control() {
  local name
  # One self-signed certificate is the authority, every server's and the kubelets' client's.
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -keyout tls.key -out tls.crt \
    -subj /O=system:masters/CN=e2e \
    -addext "subjectAltName=IP:$API,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  identity admin admin system:masters
  for name in controller-manager scheduler proxy; do identity "$name" "system:kube-$name"; done
}

scheduler() {
  cat >scheduler.yaml <<EOT
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: $STATE/scheduler.conf, qps: 5000, burst: 5000}
leaderElection: {leaderElect: false}
$1
EOT
}

node() {
  mkdir -p "$1/cni" "log/$1"
  identity "$1/kubelet" "system:node:$1" system:nodes
  cat >"$1/cni/pods.conflist" <<EOT
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "$1", "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "$(subnet_of "$1").0/24",
            "routes": [{"dst": "10.96.0.0/16"}, {"dst": "10.244.0.0/16"}]}}]}
EOT
  cat >"$1/containerd.toml" <<EOT
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:dev"
restrict_oom_score_adj = true # Lowering a score needs CAP_SYS_RESOURCE.
disable_apparmor = true
cni = { bin_dir = "$TOOLS/containers/usr/lib/cni", conf_dir = "$STATE/$1/cni" }
EOT
  cat >"$1/kubelet.yaml" <<EOT
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $(subnet_of "$1").1
healthzPort: 0
tlsCertFile: $STATE/tls.crt
tlsPrivateKeyFile: $STATE/tls.key
authentication: {x509: {clientCAFile: $STATE/tls.crt}}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/flexvolume
nodeStatusUpdateFrequency: 1s
nodeStatusReportFrequency: 5m
# Tests kill the same container again and again.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 1s}
# A deleted image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOT
}

"$@"
