# One request in a hundred may miss the latency objective. The rule learns what a replica can serve.
# See docs/reference/slo.md.
min: 2
max: 100
interval: 15s
startup: 60s
rules:
  - slo: {rate: requests, slow: late, utilization: cpu, in_flight: active, budget: 0.01}
