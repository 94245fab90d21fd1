workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {scrape: {url: "http://127.0.0.1:{port}/metrics", histogram: http_request_duration_seconds}}
    policy: {max: 8}
    target:
      processes: {command: [./server, --port, "{port}"], first_port: 9000, ready: {tcp: "127.0.0.1:{port}"}}
