# How the tests' release differs from the chart's defaults.
simulate: 2x24GiB
image: {tag: first}
scheduler:
  kubeScheduler:
    image: {registry: localhost, tag: dev}
    # A killed leader is replaced after this long.
    extraArgs:
      - --leader-elect-lease-duration=6s
      - --leader-elect-renew-deadline=5s
      - --leader-elect-retry-period=1s
devicePlugin:
  deviceSplitCount: 25
  minResidencySeconds: 0
devices:
  hygon: {enabled: true}
