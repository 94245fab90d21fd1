{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trimtab.selector" . | nindent 2 }}
{{- end }}

{{- define "trimtab.config" -}}
{{- if not (has .Values.scope (list "cluster" "namespace")) }}
{{- fail "scope: must be cluster or namespace" }}
{{- end }}
{{- $own := dict "listen" "0.0.0.0:9464" "scope" .Values.scope "lease" .Release.Name "prometheus" .Values.prometheus }}
{{- toYaml (merge $own .Values.config) }}
{{- end }}

{{- define "trimtab.rules" -}}
- {apiGroups: [trimtab.dev], resources: [autoscalers], verbs: [list, watch, patch]}
- {apiGroups: [trimtab.dev], resources: [autoscalers/status], verbs: [get, patch]}
{{- range .Values.scalable }}
- {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [get, patch]}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
- {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
{{- end }}

{{- define "trimtab.subjects" -}}
- kind: ServiceAccount
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "trimtab.monitored" -}}
{{- $metadata := include "trimtab.metadata" . | fromYaml }}
{{- toYaml (merge $metadata (dict "labels" .Values.monitoring.labels)) }}
{{- end }}

{{- /* Takes a value's name, the value, and what `auto` means. It is empty for no. */}}
{{- define "trimtab.wants" -}}
{{- $value := toString (index . 1) }}
{{- if not (has $value (list "auto" "true" "false")) }}
{{- fail (printf "%s: must be auto, true or false" (first .)) }}
{{- end }}
{{- if or (eq $value "true") (and (eq $value "auto") (last .)) }}yes{{ end }}
{{- end }}
