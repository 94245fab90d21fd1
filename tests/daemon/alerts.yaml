# For `promtool test rules`.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: of three workloads in trouble, the shadow raises nothing
    interval: 1m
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
      - expr: &firing count by (alertname, workload) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TrimtabAtMaximum",workload="full"}', value: 1}
          - {labels: '{alertname="TrimtabNotDeciding",workload="stuck"}', value: 1}
          - {labels: '{alertname="TrimtabErrors",workload="stuck"}', value: 1}
      - expr: count(ALERTS{alertname="TrimtabDown",alertstate="firing"})
        eval_time: 34m
        exp_samples: [{labels: "{}", value: 1}]
  - name: never decided, or decided only while it was a shadow
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="new",mode="act"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="promoted",mode="act"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="shade",mode="shadow"}', values: 1x30}
      - {series: 'trimtab_decisions_total{workload="promoted"}', values: 9x30}
      - {series: 'trimtab_interval_seconds{workload="promoted"}', values: 15x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TrimtabNotDeciding",workload="new"}', value: 1}
          - {labels: '{alertname="TrimtabNotDeciding",workload="promoted"}', value: 1}
  - name: work waits at zero, beside a slow interval
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_workload_info{workload="w",mode="act"}', values: 1x30}
      - {series: 'trimtab_interval_seconds{workload="w"}', values: 3600x30}
      - {series: 'trimtab_last_decision_timestamp_seconds{workload="w"}', values: 0x30}
      - {series: 'trimtab_alert{workload="w",alert="waiting_at_zero"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="TrimtabWaitingAtZero",workload="w"}', value: 1}
  - name: each problem that lasts fires one alert
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_problem{workload="action",part="action"}', values: 1x30}
      - {series: 'trimtab_problem{workload="replica",part="replica"}', values: 1x30}
      - {series: 'trimtab_problem{workload="state",part="state"}', values: 1x30}
      - {series: 'trimtab_problem{workload="brief",part="action"}', values: 1x3 stale}
      - {series: 'trimtab_problem{workload="partial",part="metrics.jobs"}', values: 1x30}
      - {series: 'trimtab_source_up{workload="partial",metric="jobs"}', values: 1x30}
      - {series: 'trimtab_problem{workload="blind",part="metrics.jobs"}', values: 1x30}
      - {series: 'trimtab_source_up{workload="blind",metric="jobs"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TrimtabProblem",workload="action"}', value: 1}
          - {labels: '{alertname="TrimtabProblem",workload="replica"}', value: 1}
          - {labels: '{alertname="TrimtabProblem",workload="state"}', value: 1}
          - {labels: '{alertname="TrimtabProblem",workload="partial"}', value: 1}
          - {labels: '{alertname="TrimtabSourceDown",workload="blind"}', value: 1}
  - name: an Autoscaler is not Ready, for changing reasons
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_condition{workload="a/b",condition="Ready",reason="Conflict"}', values: 0x9 stale}
      - {series: 'trimtab_condition{workload="a/b",condition="Ready",reason="InvalidSpec"}', values: _x10 0x20}
      - {series: 'trimtab_condition{workload="a/shade",condition="Ready",reason="Ready"}', values: 1x30}
      - {series: 'trimtab_condition{workload="a/shade",condition="Acting",reason="Shadow"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="TrimtabAutoscalerNotReady",workload="a/b"}', value: 1}
  - name: a standby is healthy until it loses the Lease from sight, and then the leader does
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_leader{pod="b"}', values: 0x30}
      - {series: 'trimtab_leaderless{pod="a"}', values: 0x19 1x10}
      - {series: 'trimtab_leaderless{pod="b"}', values: 0x9 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="TrimtabCannotLead"}', value: 1}
      - expr: *firing
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="TrimtabNoLeader"}', value: 1}
  - name: another installation's leader hides nothing
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x30}
      - {series: 'trimtab_leaderless{namespace="a"}', values: 1x30}
      - {series: 'trimtab_leaderless{namespace="b"}', values: 0x30}
      - {series: 'trimtab_watch_failed{namespace="b"}', values: 0x9 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TrimtabNoLeader"}', value: 1}
      - expr: *firing
        eval_time: 13m
        exp_samples:
          - {labels: '{alertname="TrimtabNoLeader"}', value: 1}
          - {labels: '{alertname="TrimtabNotWatching"}', value: 1}
  - name: a crash loop is never down for long
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1 0 1 0 1 0 1 0 1}
      - {series: 'trimtab_start_time_seconds', values: 0 stale 120 stale 240 stale 360 stale 480}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TrimtabRestarting"}', value: 1}
  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TrimtabDown"}', value: 1}
  - name: holds, of which one is too low and one goes on under a new leader, and a forgotten shadow
    interval: 1m
    input_series:
      - {series: 'up{job="trimtabd"}', values: 1x1500}
      - {series: 'trimtab_workload_info{workload="low",mode="act"}', values: 1x10}
      - {series: 'trimtab_interval_seconds{workload="low"}', values: 600x10}
      - {series: 'trimtab_last_decision_timestamp_seconds{workload="low"}', values: 0x10}
      - {series: 'trimtab_alert{workload="low",alert="held_too_low"}', values: 1x10}
      - {series: 'trimtab_alert{workload="shade",alert="held_too_low"}', values: 1x10}
      - {series: 'trimtab_alert{workload="shade",alert="shadow_forgotten"}', values: 1x10}
      - {series: 'trimtab_hold_end_timestamp_seconds{workload="low",instance="a"}', values: 3600x60}
      - {series: 'trimtab_hold_end_timestamp_seconds{workload="long",instance="a"}', values: 200000x700 stale}
      - {series: 'trimtab_hold_end_timestamp_seconds{workload="long",instance="b"}', values: _x702 200000x790}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TrimtabHeldTooLow",workload="low"}', value: 1}
          - {labels: '{alertname="TrimtabShadowForgotten",workload="shade"}', value: 1}
      - {expr: *firing, eval_time: 23h, exp_samples: []}
      - expr: *firing
        eval_time: 24h5m
        exp_samples: [{labels: '{alertname="TrimtabHeldLong",workload="long"}', value: 1}]
