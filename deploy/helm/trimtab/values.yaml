# Build it with `make image`, and push it to a registry that your nodes can reach.
image:
  repository: trimtabd
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others wait.
replicas: 2

# cluster: Autoscalers in every namespace. namespace: only in the release's own, with no cluster-wide rights.
scope: cluster

# The Prometheus servers that Autoscalers may ask, by name. For example:
#   default: {url: "http://prometheus.monitoring:9090", namespaces: [shop], token_file: /secrets/token}
prometheus: {}

# Further keys of the daemon's file, such as snapshot_every or state.
config: {}

# What may be scaled. For example: [{apiGroups: [apps], resources: [deployments/scale]}]
scalable:
  - {apiGroups: ["*"], resources: ["*/scale"]}

resources:
  requests: {cpu: 50m, memory: 64Mi}

# For tokens, certificates and decision logs.
volumes: []
volumeMounts: []

podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9464"
nodeSelector: {}
tolerations: []
priorityClassName: ""
