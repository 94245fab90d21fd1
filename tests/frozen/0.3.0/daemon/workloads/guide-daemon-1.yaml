workloads:
  mailer:
    mode: shadow
    policy:
      max: 40
      startup: 30s
      rules:
        - auto: {rate: arrivals, backlog: depth, capacity: 10, max_wait: 10s, loss: 0.001}
    metrics:
      arrivals: {prometheus: {url: "http://localhost:9090", query: "sum(rate(mail_queued_total[1m]))"}}
      depth: {command: [redis-cli, llen, mail]}
    target:
      command: {get: [./fleet, count], set: [./fleet, scale]}
