listen: 127.0.0.1:9464
state: /var/lib/trimtab
workloads:
  mailer:
    policy: mailer.yaml
    metrics:
      arrivals: {prometheus: {url: "http://localhost:9090", query: "sum(rate(mail_queued_total[1m]))"}}
      depth: {command: [redis-cli, llen, mail]}
    target:
      command: {get: [./fleet, count], set: [./fleet, scale]}
