# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: aliquot
    rules:
      - alert: AliquotLimitNotInForce
        expr: max by (namespace, pod, container, device_uuid) (aliquot_tenant_unenforced_processes) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses a GPU with no limit"
          description: >-
            Processes of container {{ $labels.container }} run without Aliquot's library.
            Static and musl programs do not load it.

      - alert: AliquotMemoryOverLimit
        expr: >-
          max by (namespace, pod, container, device_uuid)
          (hami_vgpu_memory_used_bytes / (hami_vgpu_memory_limit_bytes > 0)) > 1.05
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} holds more GPU memory than its limit"
          description: >-
            Container {{ $labels.container }} holds {{ $value | humanizePercentage }} of its limit.
            Its neighbours may be refused memory that they were granted.

      - alert: AliquotCardUnhealthy
        expr: min by (node, device_uuid) (aliquot_card_healthy) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device_uuid }} on {{ $labels.node }} takes no new pods"
          description: The log of the node's agent names the fault.

      - alert: AliquotDriverDown
        expr: min by (node) (aliquot_driver_up) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The NVIDIA driver on {{ $labels.node }} does not answer"
          description: The log of the node's agent says what is missing.

      # A tenant at its cap waits too, and an idle one gets little. Only both together are a fault.
      - alert: AliquotTenantStarved
        expr: >-
          max by (namespace, pod, container, device_uuid) (
            rate(aliquot_tenant_busy_seconds_total[5m]) / (aliquot_tenant_compute_share_ratio > 0) < 0.5
            and rate(aliquot_tenant_waiting_seconds_total[5m]) > 0.5
          ) unless on (namespace, pod, container) max_over_time(aliquot_tenant_paused[5m]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} gets less than half of its GPU share"
          description: >-
            Container {{ $labels.container }} is held back most of the time, yet gets only
            {{ $value | humanizePercentage }} of its share.

      # The alerts above fall silent with their node's agent.
      - alert: AliquotAgentDown
        expr: up{job=~"aliquot.*-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Aliquot agent {{ $labels.instance }} does not answer"
          description: Its node takes no new GPU pods, and nothing reports on those that run.

      - alert: AliquotSchedulerDown
        expr: absent(aliquot_scheduler_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Aliquot scheduler is placing pods
          description: New GPU pods are refused or stay pending. Running ones are not affected.
