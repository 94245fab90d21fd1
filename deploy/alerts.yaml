# Prometheus alerting rules for trimtabd. They expect it to be scraped as the job `trimtabd`.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabDown
        expr: up{job="trimtabd"} == 0 or absent(up{job="trimtabd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: trimtabd does not answer, so no workload is being scaled.
      - alert: TrimtabReloadFailed
        expr: trimtab_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: trimtabd refused its configuration. The earlier one is running, and a restart would fail.
      - alert: TrimtabNotDeciding
        expr: |
          (time() - trimtab_last_decision_timestamp_seconds > 4 * trimtab_interval_seconds + 60 or trimtab_decisions_total == 0)
          and ignoring (mode) trimtab_workload_info{mode="act"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} is not being decided, most likely because its target cannot be read."
      - alert: TrimtabAtMaximum
        expr: trimtab_alert{alert="at_maximum"} and ignoring (alert, mode) trimtab_workload_info{mode="act"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} is at its maximum, and its rules ask for more."
      - alert: TrimtabNotWaking
        expr: trimtab_alert{alert="wake_over_budget"} and ignoring (alert, mode) trimtab_workload_info{mode="act"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} has asked for replicas, and none has become ready."
      - alert: TrimtabPolicyAlert
        expr: |
          trimtab_alert{alert=~"backlog_growing|flapping|futile_growth|hot_replica|learning_discarded|over_budget|signal_stale"}
          and ignoring (alert, mode) trimtab_workload_info{mode="act"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} has the alert {{ $labels.alert }}."
      - alert: TrimtabPaused
        expr: trimtab_reason{reason="paused"} and ignoring (reason, mode) trimtab_workload_info{mode="act"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.workload }} was set to zero from outside, and stays there until someone starts it."
      - alert: TrimtabSourceDown
        expr: trimtab_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} cannot read {{ $labels.metric }}, so it does not shrink."
      - alert: TrimtabErrors
        expr: increase(trimtab_errors_total{part!="source"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} keeps having errors in its {{ $labels.part }}. `trimtabd status` says why."
