{{- /* Pools have the same rule under their own name, so that deleting their plain manifest leaves this one. */}}
{{- if or .Values.events (include "rouse.enabled" (list . "directScaleDown")) }}
{{- include "rouse.grant" (dict "root" . "name" "rouse-election" "namespaces" (list .Release.Namespace) "rules" (include "rouse.leaseRules" .)
  "why" "For --events and --direct-scale-down: through Leases, scalers elect the one that acts.") }}
{{- end }}
