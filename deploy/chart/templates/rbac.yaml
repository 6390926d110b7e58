{{- define "rouse.readRules" -}}
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [services, pods]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
# For targets that are not Deployments: whether they exist and have a selector.
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [get]
{{- end -}}

# The account of the pods that answer KEDA. Only it may write anything.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rouse.metadata" (list . "rouse") | nindent 2 }}
---
# The account of the pods that only carry traffic.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rouse.metadata" (list . "rouse-activator") | nindent 2 }}
{{- include "rouse.grant" (dict "root" . "name" "rouse" "namespaces" .Values.watchNamespaces "rules" (include "rouse.readRules" .)
  "toActivators" true "why" "Every pod reads the models and their workloads.") }}
