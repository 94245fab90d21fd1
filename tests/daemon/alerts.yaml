# For `promtool test rules`. Of three workloads in trouble, `shade` is only a shadow and raises nothing.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30 0x5}
      - {series: 'trimtab_workload_info{workload="full",mode="act"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="stuck",mode="act"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="shade",mode="shadow"}', values: 1x30}
      - {series: 'trimtab_alert{workload="full",alert="at_maximum"}', values: 1x30}
      - {series: 'trimtab_alert{workload="shade",alert="at_maximum"}', values: 1x30}
      - {series: 'trimtab_interval_seconds{workload="full"}', values: 15x30}
      - {series: 'trimtab_interval_seconds{workload="stuck"}', values: 15x30}
      - {series: 'trimtab_last_decision_timestamp_seconds{workload="full"}', values: 0+60x30}
      - {series: 'trimtab_last_decision_timestamp_seconds{workload="stuck"}', values: 0x30}
      - {series: 'trimtab_errors_total{workload="full",part="action"}', values: 0 1x29}
      - {series: 'trimtab_errors_total{workload="stuck",part="target"}', values: 0+4x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname, workload) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TrimtabAtMaximum",workload="full"}', value: 1}
          - {labels: '{alertname="TrimtabNotDeciding",workload="stuck"}', value: 1}
          - {labels: '{alertname="TrimtabErrors",workload="stuck"}', value: 1}
      - expr: count(ALERTS{alertname="TrimtabDown",alertstate="firing"})
        eval_time: 34m
        exp_samples: [{labels: "{}", value: 1}]
