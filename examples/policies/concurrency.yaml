# A serverless service. A replica has 10 slots, and should have 7 in use, and a request takes about 100 ms. It scales
# to zero, and never lets more than 400 requests at the database behind it.
min: 0
max: 100
interval: 2s
startup: 10s
down: {window: 30s}
rules:
  - concurrency: {metric: in_flight, per_replica: 7, limit: 10, duration: 100ms, window: 60s, cap: 400}
