# A backend should take 20 requests a second, and can take 25. The times are short, so that there is something to watch.
min: 1
max: 8
interval: 1s
startup: 3s
rules:
  - total: {metric: arrivals, per_replica: 20, limit: 25}
down: {window: 10s}
