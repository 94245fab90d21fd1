apiVersion: v2
name: trimtab
description: Scales workloads by Autoscaler resources, with trimtabd
type: application
version: 0.3.0
appVersion: 0.3.0
# The first release with autoscaling/v2.
kubeVersion: ">=1.23.0-0"
