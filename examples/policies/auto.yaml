# A replica serves 10 requests a second, a request may wait 10 seconds, and one in a thousand may be lost.
# The rule learns the rest. See docs/reference/auto.md.
min: 1
max: 100
interval: 15s
startup: 60s
rules:
  - auto: {rate: arrivals, backlog: depth, capacity: 10, max_wait: 10s, loss: 0.001}
