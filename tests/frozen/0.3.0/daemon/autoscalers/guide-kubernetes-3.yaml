apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: llm}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: llm}
  policy:
    max: 8
    startup: 5m
    rules:
      - total: {metric: running, per_replica: 24}
      - target: {metric: cache, value: 0.7}
  metrics:
    running: {scrape: {port: 8000, series: "vllm:num_requests_running"}}
    cache: {scrape: {port: 8000, series: "vllm:kv_cache_usage_perc"}}
