prometheus:
  default: {url: "http://prometheus.monitoring:9090"}
