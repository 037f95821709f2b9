#!/usr/bin/env bash
# Starts or kills daemons in the caller's namespaces: daemon.sh start|kill NAME...
set -euo pipefail
# shellcheck source=tests/cluster/machine/common.sh
source "$(dirname "$0")/common.sh"
cd "$STATE"
unset TMPDIR

become() {
  local node=${1%-*}
  case $1 in
    etcd)
      exec etcd --data-dir disks/etcd --listen-peer-urls http://127.0.0.1:2380 \
        --{listen,advertise}-client-urls=http://127.0.0.1:2379 \
        --experimental-watch-progress-notify-interval 5s
      ;;
    kube-apiserver)
      exec kube-apiserver --feature-gates "$GATES" --etcd-servers http://127.0.0.1:2379 \
        --{bind,advertise}-address="$API" --tls-cert-file tls.crt --tls-private-key-file tls.key \
        --token-auth-file tokens.csv --authorization-mode Node,RBAC \
        --service-account-issuer https://kubernetes.default.svc \
        --service-account-{,signing-}key-file=tls.key \
        --kubelet-client-certificate tls.crt --kubelet-client-key tls.key \
        --kubelet-preferred-address-types InternalIP --service-cluster-ip-range 10.96.0.0/16 \
        --allow-privileged --enable-admission-plugins NodeRestriction
      ;;
    kube-controller-manager) # The long grace keeps nodes that have no kubelet Ready.
      exec kube-controller-manager --feature-gates "$GATES" --kubeconfig controller-manager.conf \
        --secure-port 0 --leader-elect=false --use-service-account-credentials \
        --root-ca-file tls.crt --flex-volume-plugin-dir "$STATE/disks/flexvolume" \
        --kube-api-qps 500 --kube-api-burst 500 --node-monitor-grace-period 24h
      ;;
    kube-scheduler)
      exec kube-scheduler --feature-gates "$GATES" --config scheduler.yaml --secure-port 0
      ;;
    kube-proxy) # These zeroes leave the machine's conntrack table and OOM scores alone.
      exec kube-proxy --kubeconfig proxy.conf --hostname-override node1 --proxy-mode nftables \
        --masquerade-all --conntrack-max-per-core 0 --oom-score-adj 0 \
        --healthz-bind-address 127.0.0.1:10256
      ;;
    *-containerd)
      exec containerd --config "$node/containerd.toml"
      ;;
    *-kubelet)
      exec kubelet --feature-gates "$GATES" --config "$node/kubelet.yaml" \
        --kubeconfig "$node/kubelet.conf" --node-ip "$(subnet_of "$node").1"
      ;;
    *) die "no daemon is called $1" ;;
  esac
}

for name in "${@:2}"; do
  case $1 in
    start)
      # Under cgroup v2, what is started from outside joins the node's other daemons.
      [[ ! -d /sys/fs/cgroup/daemons ]] || echo $$ >/sys/fs/cgroup/daemons/cgroup.procs
      setsid --fork "$MACHINE/daemon.sh" watch "$name" </dev/null &>>"log/$name.log"
      until [[ -s $name.pid || -e failed ]]; do sleep 0.05; done
      ;;
    watch)
      become "$name" &
      echo $! >"$name.pid"
      wait $! || (($? == 128 + 9)) || echo "$name" >>failed
      rm "$name.pid"
      ;;
    kill)
      [[ ! -e $name.pid ]] || kill -KILL "$(<"$name.pid")"
      until_ok test ! -e "$name.pid"
      ;;
  esac
done
