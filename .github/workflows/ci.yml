name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The set-up script knows Debian 12. The tests need root, namespaces and control groups, an init
    # that reaps, and a /tmp that is no overlay, since containers' overlays are made there.
    container:
      image: debian:12
      options: --privileged --init --cgroupns=host --shm-size=2g --volume /tmp
    steps:
      - name: Install what the set-up script cannot
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends bzip2 ca-certificates curl git make
          curl -fsSL https://micro.mamba.pm/api/micromamba/linux-64/latest |
            tar -xj -C /usr/local bin/micromamba
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
