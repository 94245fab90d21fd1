workloads:
  web:
    objective: {latency: 250ms, target: 99%}
    traffic: {listen: "127.0.0.1:8080"}
    policy: {min: 0, max: 8}
    target: {processes: {command: [python3, -m, http.server, --bind, 127.0.0.1, "{port}"]}}
