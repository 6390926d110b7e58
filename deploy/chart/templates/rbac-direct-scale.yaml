{{- define "rouse.directScaleRules" -}}
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [update]
{{- end }}

{{- if include "rouse.enabled" (list . "directScale") }}
{{- include "rouse.grant" (dict "root" . "name" "rouse-direct-scale" "namespaces" .Values.watchNamespaces "rules" (include "rouse.directScaleRules" .)
  "why" "For --direct-scale, which raises a workload's replicas.") }}
{{- end }}
