workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {proxies: ["http://127.0.0.1:8081/trimtab", "http://127.0.0.1:8082/trimtab"]}
    policy: {min: 0, max: 8}
    target: {processes: {command: [./server, --port, "{port}"]}}
