apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: mailer}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
  policy:
    max: 40
    rules:
      - total: {metric: jobs, per_replica: 10}
      - target: {metric: cpu, value: 0.7}
  metrics:
    jobs: {prometheus: {query: 'sum(mail_backlog{namespace="shop"})'}}
    cpu: {resource: {name: cpu}}
