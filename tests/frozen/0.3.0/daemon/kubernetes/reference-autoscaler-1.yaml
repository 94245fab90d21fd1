listen: 0.0.0.0:9464
prometheus:
  default: {url: "http://prometheus.monitoring:9090", namespaces: [shop, search]}
  billing: {url: "https://metrics.example.com", token_file: /secrets/token, namespaces: [billing]}
