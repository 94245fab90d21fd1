# Made from the Helm chart by `make manifests`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
spec:
  maxUnavailable: 1
  # Replicas that cannot lead must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: "trimtab"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
data:
  trimtabd.yaml: |
    lease: trimtab
    listen: 0.0.0.0:9464
    prometheus: {}
    scope: cluster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "trimtab"
rules:
  - {apiGroups: [trimtab.dev], resources: [autoscalers], verbs: [list, watch, patch]}
  - {apiGroups: [trimtab.dev], resources: [autoscalers/status], verbs: [get, patch]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "trimtab:trimtab:view"
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [trimtab.dev], resources: [autoscalers, autoscalers/status], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "trimtab:trimtab:edit"
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - {apiGroups: [trimtab.dev], resources: [autoscalers], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "trimtab"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "trimtab"}
subjects:
  - kind: ServiceAccount
    name: "trimtab"
    namespace: "trimtab"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["trimtab"], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "trimtab"}
subjects:
  - kind: ServiceAccount
    name: "trimtab"
    namespace: "trimtab"
---
apiVersion: v1
kind: Service
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
spec:
  selector:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
  ports:
    - {name: http, port: 9464, targetPort: http}
  # An unready replica's metrics say why it is.
  publishNotReadyAddresses: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "trimtab"
  namespace: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: "trimtab"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
        app.kubernetes.io/instance: "trimtab"
      annotations:
        checksum/config: "a5c09a775d3ccbc442128ccf59410ec2f55f7be8d23abf0ecdb122a2aa832181"
        prometheus.io/port: "9464"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: "trimtab"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: trimtab
              app.kubernetes.io/instance: "trimtab"
      containers:
        - name: trimtabd
          image: "trimtabd:0.3.0"
          imagePullPolicy: IfNotPresent
          args: [run, --kubernetes, /etc/trimtab/trimtabd.yaml]
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          volumeMounts:
            - {name: config, mountPath: /etc/trimtab, readOnly: true}
      volumes:
        - name: config
          configMap: {name: "trimtab"}
