apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  policy:
    min: 2
    max: 40
    rules:
      - target: {metric: cpu, value: 60%}
  metrics:
    cpu: {resource: {name: cpu}}
