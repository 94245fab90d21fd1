# A web service that runs only while it has requests. It idles soon, so that the demo takes a minute.
workloads:
  web:
    objective: {latency: 500ms, target: 99%}
    traffic: {listen: "127.0.0.1:8080"}
    policy: {min: 0, max: 12, idle: {after: 6s}}
    target: {processes: {command: [python3, server.py, "{port}"]}}
