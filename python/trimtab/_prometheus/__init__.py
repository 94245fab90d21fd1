"""A live Prometheus server, and the usual series of a Kubernetes workload."""
