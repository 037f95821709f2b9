#!/usr/bin/env bash
# Installs what is missing for one job: setup.sh build|package|test|fuzz|e2e|lint. `setup.sh where` prints the
# folder that holds the conda-forge packages (ALIQUOT_TOOLS overrides it).
set -euo pipefail

tools=${ALIQUOT_TOOLS:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/aliquot}

debian() {
  if ! command -v dpkg-query >/dev/null; then
    echo "setup: this is not Debian; make sure that you have the equivalents of: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "setup: installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# debian_unpacked NAME PACKAGE...: unpacked and not installed, so that no system daemon is started.
debian_unpacked() {
  local prefix=$tools/$1 package as_root=()
  shift
  [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]] || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "setup: unpacking $* in $prefix"
  rm -rf "$prefix"
  mkdir -p "$prefix"
  "${as_root[@]}" apt-get update -qq
  (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User=root "$@")
  for package in "$prefix"/*.deb; do
    dpkg -x "$package" "$prefix"
    rm "$package"
  done
  echo "$*" >"$prefix/.packages"
}

# conda_forge NAME WHAT_IS_LOST_WITHOUT_IT ARGUMENT...
conda_forge() {
  local prefix=$tools/$1 lost=$2 client
  shift 2
  [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]] || return 0
  if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "setup: no micromamba, mamba or conda, so $lost" >&2
    [[ -z ${ALIQUOT_STRICT:-} ]]
    return
  fi
  echo "setup: installing $* in $prefix"
  rm -rf "$prefix"
  if ! "$client" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null; then
    rm -rf "$prefix"
    echo "setup: that failed, so $lost" >&2
    [[ -z ${ALIQUOT_STRICT:-} ]]
    return
  fi
  echo "$*" >"$prefix/.packages"
}

for_build() {
  debian g++ cmake ninja-build ccache libcli11-dev libfmt-dev nlohmann-json3-dev libncurses-dev \
    libyaml-cpp-dev libcurl4-openssl-dev libssl-dev libboost-json1.81-dev libgrpc++-dev \
    libprotobuf-dev protobuf-compiler protobuf-compiler-grpc pkg-config
  conda_forge sysroot "the library will load only on this machine's glibc or a newer one" \
    sysroot_linux-64=2.17 sysroot_linux-aarch64=2.17
}

for_package() {
  for_build
  debian dpkg-dev file
}

for_test() {
  for_package
  debian bash-completion zsh fish groff-base
  debian libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev python3-pytest \
    qemu-user musl-tools util-linux tmux podman runc python3-yaml python3-grpcio python3-protobuf \
    python3-pytest-xdist openssl iproute2 nftables chromium fonts-inter
  [[ $(uname -m) == aarch64 ]] || debian g++-aarch64-linux-gnu
  conda_forge nvidia "the checks against NVIDIA's headers will be skipped" \
    --no-deps cuda-cudart-dev_linux-64=13.2 cuda-nvml-dev=13.2
  conda_forge kubernetes "the tests that need Kubernetes will be skipped" \
    kubernetes-{server,node,client}=1.34 kubernetes-helm etcd
  debian_unpacked prometheus prometheus
}

for_fuzz() {
  for_build
  debian clang-19 libclang-rt-19-dev llvm python3-pytest
}

for_e2e() {
  for_test
  debian_unpacked containers containerd containernetworking-plugins busybox-static
}

for_lint() {
  for_test
  debian clang-format shellcheck mypy git
  conda_forge ruff "Python will not be linted" --no-deps ruff
  # Debian's clang-tidy also examines the system's headers, and takes four times as long.
  conda_forge clang "clang-tidy will not be run" clang-tools=22 clang-22
}

case ${1:-} in
  build | package | test | fuzz | e2e | lint) "for_$1" ;;
  where) echo "$tools" ;;
  *)
    echo "usage: $0 build|package|test|fuzz|e2e|lint|where" >&2
    exit 2
    ;;
esac
