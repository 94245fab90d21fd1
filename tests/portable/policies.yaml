# Options that no policy in examples/policies uses.
name: damped
max: 2000000000
up: {window: 45s, cooldown: 1m, limits: [{replicas: 5, per: 30s}, {percent: 33.3, per: 2m}], select: loosest}
down: {window: 1h, limits: [{percent: 7.5, per: 10m}]}
rules:
  - target: {metric: cpu, value: 0.37, across: max, gain: 0.3}
  - target: {metric: memory, value: 0.7, across: min, fallback: {mode: current}}
  - target: {metric: disk, value: 11, across: p50, only: up}
---
name: futile
max: 500
startup: 15s
down: {window: 0s}
rules:
  - queue: {rate: arrivals, backlog: depth, served: served, capacity: 3.3, drain: 45s, futile: stop}
  - queue: {rate: arrivals, backlog: depth, capacity: 40, drain: 5m, futile: alert}
---
name: patient-worker
min: 0
max: 5000
interval: 1m
startup: 10m
rules:
  - auto: {rate: arrivals, backlog: depth, capacity: 0.7, max_wait: 1h, loss: 0.01}
---
name: fast-service
max: 1000
interval: 1s
startup: 3s
rules:
  - auto: {rate: arrivals, capacity: 10, max_wait: 500ms, loss: 0.0001}
---
name: model-server
min: 0
max: 200
interval: 30s
startup: 5m
averaged: 1m
rules:
  - slo: {rate: arrivals, slow: late, in_flight: active, served: done, budget: 0.001}
---
name: functions
min: 0
max: 3000
interval: 5s
rules:
  - concurrency: {rate: calls, latency: seconds, backlog: depth, drain: 20s, duration: 200ms, timeout: 30s, per_replica: 1}
---
name: weeks
max: 400
interval: 10m
startup: 30m
rules:
  - forecast: {metric: arrivals, per_replica: 3, zone: Australia/Lord_Howe, buffer: 1.15, min_confidence: 0}
  - schedule: {from: "0 2 * * SUN", until: "30 2 * * MON", zone: America/Santiago, multiple: 1.7}
  - schedule: {from: "0 6 * * *", until: "0 9 * * *", zone: Asia/Kathmandu, max: 20}
  - total: {metric: arrivals, per_replica: 9}
---
name: weighted-knative
min: 0
max: 300
interval: 2s
rules:
  - knative: {metric: rps, per_replica: 3.5, average: weighted, window: 40s, burst_capacity: 17}
---
name: alarms
max: 90
interval: 10s
aws: {service: application}
rules:
  - aws_tracking: {metric: cpu, value: 40, statistic: maximum}
  - aws_tracking: {metric: requests, value: 300, statistic: sum}
  - aws_step:
      {metric: cpu, statistic: minimum, aggregation: minimum, period: 30s, periods: 3, comparison: at_most, threshold: 0,
       missing: ignore, adjustment: percent, steps: [{upper: 0, by: -15}]}
  - aws_step:
      {metric: requests, statistic: maximum, aggregation: maximum, period: 1m, periods: 2, comparison: above,
       threshold: 5, missing: breaching, adjustment: change, steps: [{lower: 0, by: 3}]}
