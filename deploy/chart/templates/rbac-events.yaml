{{- define "rouse.eventRules" -}}
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- if .Values.events }}
{{- include "rouse.grant" (dict "root" . "name" "rouse-events" "namespaces" .Values.watchNamespaces "rules" (include "rouse.eventRules" .)
  "why" "For --events, which records what happens to a model on its ScaledObject.") }}
{{- end }}
