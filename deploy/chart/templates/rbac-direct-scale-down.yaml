{{- define "rouse.directScaleDownRules" -}}
{{ include "rouse.directScaleRules" . }}
# To set the deletion cost, by which Kubernetes picks the pod to remove.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}

{{- if include "rouse.enabled" (list . "directScaleDown") }}
{{- include "rouse.grant" (dict "root" . "name" "rouse-direct-scale-down" "namespaces" .Values.watchNamespaces "rules" (include "rouse.directScaleDownRules" .)
  "why" "For --direct-scale-down, which lowers a workload's replicas.") }}
{{- end }}
