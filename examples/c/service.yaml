# A replica should take 20 requests a second, and can take 25. The times are short, so that there is something to watch.
max: 20
interval: 1s
startup: 2s
down: {window: 1m}
rules:
  - total: {metric: arrivals, per_replica: 20, limit: 25}
