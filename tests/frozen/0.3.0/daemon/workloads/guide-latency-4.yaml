workloads:
  web:
    objective: {latency: 300ms, target: 99.5%}
    traffic: {prometheus: {url: "http://localhost:9090", convention: traefik, labels: {service: web@file}}}
    policy: {min: 2, max: 20}
    target: {command: {get: [./fleet, count], set: [./fleet, scale]}}
