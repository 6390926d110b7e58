{{- define "rouse.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
{{- end }}

{{- if .Values.pools }}
{{- include "rouse.grant" (dict "root" . "name" "rouse-pools" "namespaces" (list .Release.Namespace) "rules" (include "rouse.leaseRules" .)
  "why" "For --pool: through Leases, scalers elect the one that decides, and share its decision.") }}
{{- end }}
