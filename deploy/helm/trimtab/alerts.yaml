# Prometheus alerting rules for trimtabd. They expect it to be scraped as the job `trimtabd`.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabDown
        expr: up{job="trimtabd"} == 0 or absent(up{job="trimtabd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: trimtabd does not answer. Unless another replica leads, its workloads are not being scaled.
      # Each restart begins the waits of the other alerts anew.
      - alert: TrimtabRestarting
        expr: changes(trimtab_start_time_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: trimtabd keeps restarting.
      - alert: TrimtabNoLeader
        expr: min by (cluster, namespace, job) (trimtab_leaderless) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of trimtabd leads, so no Autoscaler is being run, whatever its status says.
      - alert: TrimtabCannotLead
        expr: trimtab_leaderless == 1 and on (cluster, namespace, job) trimtab_leaderless == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of trimtabd cannot use the Lease, so it could not take over.
      - alert: TrimtabNotWatching
        expr: trimtab_watch_failed == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The leader cannot watch the cluster, so no Autoscaler is being run. Its log says why.
      - alert: TrimtabReloadFailed
        expr: trimtab_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: trimtabd refused its configuration. The earlier one is running, and a restart would fail.
      - alert: TrimtabNotDeciding
        expr: |
          max without (mode) (trimtab_workload_info{mode="act"})
          unless time() - trimtab_last_decision_timestamp_seconds <= 4 * trimtab_interval_seconds + 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} is not being decided, most likely because its target cannot be read or its spec is refused."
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
      - alert: TrimtabWaitingAtZero
        expr: trimtab_alert{alert="waiting_at_zero"} and ignoring (alert, mode) trimtab_workload_info{mode="act"}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} has work waiting, and no replica that is ready."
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
      - alert: TrimtabHeldTooLow
        expr: trimtab_alert{alert="held_too_low"} and ignoring (alert, mode) trimtab_workload_info{mode="act"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} is held, and its policy wants more replicas. `trimtabd release` ends the hold."
      - alert: TrimtabHeldLong
        expr: max without (instance, pod) (max_over_time(trimtab_hold_end_timestamp_seconds[5m])) > time()
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.workload }} has been held for a day."
      - alert: TrimtabShadowForgotten
        expr: trimtab_alert{alert="shadow_forgotten"}
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.workload }} has been in shadow for 30 days, and so trimtab is not scaling it."
      - alert: TrimtabSourceDown
        expr: trimtab_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} cannot read {{ $labels.metric }}, so it does not shrink."
      # A source that gives nothing has the alert above. One that gives only a part has this one.
      - alert: TrimtabProblem
        expr: |
          trimtab_problem{part!~"metrics[.].*"}
          or (trimtab_problem unless ignoring (part, metric) trimtab_source_up == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} has a lasting problem in its {{ $labels.part }}. `trimtabd status` says why."
      - alert: TrimtabAutoscalerNotReady
        expr: max without (condition, reason) (trimtab_condition{condition="Ready"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Autoscaler {{ $labels.workload }} is not Ready. `kubectl describe` says why."
      - alert: TrimtabErrors
        expr: increase(trimtab_errors_total{part!="source"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} keeps having errors in its {{ $labels.part }}. `trimtabd status` says why."
