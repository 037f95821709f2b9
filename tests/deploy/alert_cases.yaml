# For `promtool test rules`. Each case has one tenant or card that must alert, beside some that
# look alike and must not.
rule_files: [../../deploy/aliquot/files/alerts.yaml]
tests:
  - name: a limit is not in force
    interval: 1m
    input_series:
      - {series: 'aliquot_tenant_unenforced_processes{namespace="n",pod="musl",container="c",device_uuid="A"}', values: 2x9}
      - {series: 'aliquot_tenant_unenforced_processes{namespace="n",pod="brief",container="c",device_uuid="A"}', values: 0x3 1 1 0}
      - {series: 'aliquot_tenant_unenforced_processes{namespace="n",pod="fine",container="c",device_uuid="A"}', values: 0x9}
      - {series: 'hami_vgpu_memory_used_bytes{namespace="n",pod="over",container="c",device_uuid="A"}', values: 150x9}
      - {series: 'hami_vgpu_memory_limit_bytes{namespace="n",pod="over",container="c",device_uuid="A"}', values: 100x9}
      - {series: 'hami_vgpu_memory_used_bytes{pod="full"}', values: 101x9}
      - {series: 'hami_vgpu_memory_limit_bytes{pod="full"}', values: 100x9}
      - {series: 'hami_vgpu_memory_used_bytes{pod="unlimited"}', values: 150x9}
      - {series: 'hami_vgpu_memory_limit_bytes{pod="unlimited"}', values: 0x9}
    alert_rule_test:
      - eval_time: 5m
        alertname: AliquotLimitNotInForce
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: musl, container: c, device_uuid: A}
            exp_annotations:
              summary: n/musl uses a GPU with no limit
              description: Processes of container c run without Aliquot's library. Static and musl programs do not load it.
      - eval_time: 5m
        alertname: AliquotMemoryOverLimit
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", pod: over, container: c, device_uuid: A}
            exp_annotations:
              summary: n/over holds more GPU memory than its limit
              description: Container c holds 150% of its limit. Its neighbours may be refused memory that they were granted.

  - name: a card stays unhealthy while its agent is replaced
    interval: 1m
    input_series:
      - {series: 'aliquot_card_healthy{node="a",device_uuid="A",pod="old"}', values: 0x3 stale}
      - {series: 'aliquot_card_healthy{node="a",device_uuid="A",pod="new"}', values: _ _ _ _ 0x20}
      - {series: 'aliquot_card_healthy{node="a",device_uuid="B"}', values: 1x3 0 1x20}
      - {series: 'aliquot_driver_up{node="a"}', values: 0x9 1x20}
      - {series: 'aliquot_driver_up{node="b"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, node, device_uuid) (ALERTS{alertstate="firing",node!=""})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="AliquotCardUnhealthy",node="a",device_uuid="A"}', value: 1}]
      - expr: count by (node) (ALERTS{alertstate="firing",alertname="AliquotDriverDown"})
        eval_time: 16m
        exp_samples: [{labels: '{node="b"}', value: 1}]

  - name: a tenant is starved
    interval: 1m
    input_series:
      - {series: 'aliquot_tenant_compute_share_ratio{pod="starved"}', values: 0.5x15}
      - {series: 'aliquot_tenant_busy_seconds_total{pod="starved"}', values: 0+6x15}
      - {series: 'aliquot_tenant_waiting_seconds_total{pod="starved"}', values: 0+54x15}
      - {series: 'aliquot_tenant_paused{pod="starved"}', values: 0x15}
      - {series: 'aliquot_tenant_compute_share_ratio{pod="capped"}', values: 0.1x15}
      - {series: 'aliquot_tenant_busy_seconds_total{pod="capped"}', values: 0+6x15}
      - {series: 'aliquot_tenant_waiting_seconds_total{pod="capped"}', values: 0+54x15}
      - {series: 'aliquot_tenant_compute_share_ratio{pod="idle"}', values: 0.5x15}
      - {series: 'aliquot_tenant_busy_seconds_total{pod="idle"}', values: 0x15}
      - {series: 'aliquot_tenant_waiting_seconds_total{pod="idle"}', values: 0x15}
      - {series: 'aliquot_tenant_compute_share_ratio{pod="no-share"}', values: 0x15}
      - {series: 'aliquot_tenant_busy_seconds_total{pod="no-share"}', values: 0x15}
      - {series: 'aliquot_tenant_waiting_seconds_total{pod="no-share"}', values: 0+60x15}
      - {series: 'aliquot_tenant_compute_share_ratio{pod="paused"}', values: 0.5x15}
      - {series: 'aliquot_tenant_busy_seconds_total{pod="paused"}', values: 0x15}
      - {series: 'aliquot_tenant_waiting_seconds_total{pod="paused"}', values: 0+60x15}
      - {series: 'aliquot_tenant_paused{pod="paused"}', values: 1x15}
    promql_expr_test:
      - expr: count by (pod) (ALERTS{alertstate="firing",alertname="AliquotTenantStarved"})
        eval_time: 15m
        exp_samples: [{labels: '{pod="starved"}', value: 1}]

  - name: the leader changes, and later there is none
    interval: 1m
    input_series:
      - {series: 'aliquot_scheduler_leader{pod="a"}', values: 1x2 0x20}
      - {series: 'aliquot_scheduler_leader{pod="b"}', values: 0x3 1x6 0x12}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="AliquotSchedulerDown"}', value: 1}]

  - name: one agent stays away, and another restarts
    interval: 1m
    input_series:
      - {series: 'up{job="aliquot-agent", instance="gone"}', values: 0x10}
      - {series: 'up{job="aliquot-agent", instance="back"}', values: 1x7 0 0 1}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing",alertname="AliquotAgentDown"})
        eval_time: 9m
        exp_samples: [{labels: '{instance="gone"}', value: 1}]
