apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalers.trimtab.dev
spec:
  group: trimtab.dev
  names: {kind: Autoscaler, listKind: AutoscalerList, plural: autoscalers, singular: autoscaler}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Mode, type: string, jsonPath: .status.mode}
        - {name: Min, type: integer, jsonPath: .status.minReplicas}
        - {name: Max, type: integer, jsonPath: .status.maxReplicas}
        - {name: Current, type: integer, jsonPath: .status.currentReplicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas, priority: 1}
        - {name: Desired, type: integer, jsonPath: .status.desiredReplicas}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Alerts, type: string, jsonPath: .status.alerts, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: Scales one workload in its own namespace by a trimtab policy.
          type: object
          required: [spec]
          properties:
            # Unknown keys are kept, so that trimtabd refuses them by name. Pruning would drop them in silence.
            spec:
              description: What to scale, and by what. The condition Accepted says whether trimtabd has taken it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                scaleTargetRef:
                  description: An object with a scale subresource, in the Autoscaler's namespace.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    apiVersion: {type: string, description: Such as apps/v1.}
                    kind: {type: string, description: Such as Deployment.}
                    name: {type: string, description: The object's name.}
                mode:
                  description: Either act, the default, or shadow, which decides for a modelled fleet and changes nothing.
                  type: string
                policy:
                  description: A native policy, with max and rules.
                  x-kubernetes-preserve-unknown-fields: true
                metrics:
                  description: >-
                    A source for each metric that the policy reads, by the metric's name. Each is one of
                    resource (name, container, absolute), external (name, selector), prometheus (server, query) and
                    scrape (port, path, series, rate, above).
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: The latest decision. It is written only when it changes.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                target: {type: string, description: The target's kind and name.}
                mode: {type: string, description: The mode in effect. It is shadow while another controls the target.}
                minReplicas: {type: integer}
                maxReplicas: {type: integer}
                currentReplicas: {type: integer, description: The count that the target requests.}
                readyReplicas: {type: integer, description: The target's pods that are ready.}
                desiredReplicas: {type: integer, description: 'The count decided on. In shadow, it is what would run.'}
                reason: {type: string, description: The stage that settled the count.}
                explanation: {type: string, description: 'Which rule asked for what, and what changed it.'}
                alerts: {type: array, items: {type: string}}
                lastScaleTime: {type: string, format: date-time}
                shadow:
                  description: What the modelled fleet and the real one have cost since the Autoscaler went into shadow.
                  type: object
                  properties:
                    seconds: {type: integer, format: int64}
                    replicaSeconds: {type: integer, format: int64}
                    realReplicaSeconds: {type: integer, format: int64}
                    saturatedSeconds: {type: integer, format: int64}
                    changes: {type: integer, format: int64}
                    unmodelled: {type: array, items: {type: string}}
                conditions:
                  description: Accepted, Acting and Ready.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                saved:
                  description: The last good spec and the snapshots, from which a new leader goes on.
                  type: object
                  properties:
                    spec: {type: string}
                    controller: {type: string, format: byte}
                    shadow: {type: string, format: byte}
