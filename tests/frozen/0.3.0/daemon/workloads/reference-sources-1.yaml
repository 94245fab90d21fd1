workloads:
  web:
    policy: {max: 20, rules: [{total: {metric: requests, per_replica: 50}}]}
    metrics:
      requests:
        scrape:
          url: ["http://proxy-a:8405/metrics", "http://proxy-b:8405/metrics"]
          series: haproxy_frontend_http_requests_total{proxy="web"}
          rate: true
      slow: {scrape: {url: "http://web:8080/metrics", series: request_seconds, above: 0.25}}
      cpu: {prometheus: {url: "http://prometheus:9090", query: "rate(process_cpu_seconds_total[1m])", per_replica: true}}
      mail: {json: {url: "http://rabbit:15672/api/queues/%2F/mail", pointer: /messages, username: me, password_file: rabbit.txt}}
      jobs: {command: [redis-cli, llen, jobs]}
    target: {publish: {}}
