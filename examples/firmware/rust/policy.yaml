# After an edit: trimtab export policy.yaml -o policy.bin
min: 2
max: 40
interval: 30s
rules:
  - auto: {rate: arrivals, backlog: depth, capacity: 10, max_wait: 10s, loss: 0.001}
