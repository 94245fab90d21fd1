workloads:
  web:
    policy: {max: 8, startup: 5s, rules: [{total: {metric: requests, per_replica: 50}}]}
    metrics:
      requests: {scrape: {url: "http://127.0.0.1:8405/metrics", series: 'haproxy_frontend_http_requests_total{proxy="web"}', rate: true}}
    target:
      processes:
        command: [./server, --port, "{port}"]
        first_port: 9000
        ready: {http: "http://127.0.0.1:{port}/health"}
