# Made from the Helm chart by `make manifests`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "trimtab"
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
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
data:
  trimtabd.yaml: |
    lease: trimtab
    listen: 0.0.0.0:9464
    prometheus: {}
    scope: namespace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["trimtab"], verbs: [get, patch]}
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
kind: RoleBinding
metadata:
  name: "trimtab"
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: "trimtab"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "trimtab"}
subjects:
  - kind: ServiceAccount
    name: "trimtab"
---
apiVersion: v1
kind: Service
metadata:
  name: "trimtab"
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
        checksum/config: "827b129c04fe3d2736e3754e7bd26c5bffdf455090c5cd079b595e3c20ae2b6e"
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
