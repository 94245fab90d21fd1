# Workers that each take a job for 0.1 s. The times are short, so that the demo takes a minute.
listen: 127.0.0.1:9464
state: state
workloads:
  jobs:
    policy:
      min: 0
      max: 12
      interval: 2s
      startup: 2s
      rules:
        - queue: {rate: arrivals, backlog: depth, capacity: 8, drain: 10s}
      down: {window: 6s}
      idle: {after: 8s}
    metrics:
      arrivals: {scrape: {url: "http://127.0.0.1:8470/metrics", series: jobs_queued_total, rate: true}}
      depth: {scrape: {url: "http://127.0.0.1:8470/metrics", series: jobs_waiting}}
    target:
      processes:
        command: [python3, worker.py, "http://127.0.0.1:8470"]
