workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {proxies: ["http://127.0.0.1:8081/trimtab"]}
    policy: {min: 0, max: 8}
    target: {processes: {command: [python3, -m, http.server, --bind, 127.0.0.1, "{port}"]}}
