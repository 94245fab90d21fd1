# `trimtabd crd` prints this, with a schema that is generated from the types that read an Autoscaler.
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
        - {name: Objective, type: string, jsonPath: .status.objective.stated}
        - {name: Achieved, type: string, jsonPath: .status.objective.achieved}
        - {name: Budget left, type: string, jsonPath: .status.objective.budgetLeft}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Updated, type: date, jsonPath: .status.lastUpdateTime, priority: 1}
        - {name: Hold, type: string, jsonPath: .status.hold, priority: 1}
        - {name: Alerts, type: string, jsonPath: .status.alerts, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
