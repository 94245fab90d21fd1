apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: checkout, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  objective: {latency: 250ms, target: 99%}
  traffic: {prometheus: {convention: istio}}
  policy: {max: 40}
