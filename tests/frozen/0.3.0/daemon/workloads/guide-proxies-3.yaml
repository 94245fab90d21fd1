workloads:
  web:
    traffic:
      haproxy: {url: ["http://127.0.0.1:8081/stats"], backend: app, agent: "127.0.0.1:9465"}
    policy: {min: 0, max: 4, rules: [{total: {metric: rate, per_replica: 20}}]}
    target: {processes: {command: [python3, -m, http.server, --bind, 127.0.0.1, "{port}"], first_port: 20000}}
