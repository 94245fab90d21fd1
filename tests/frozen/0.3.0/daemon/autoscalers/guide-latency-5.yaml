apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: llm}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: llm}
  objective: {latency: 10s, target: 99%}
  traffic: {scrape: {port: 8000, convention: vllm}}
  policy: {min: 2, max: 40, startup: 5m}
