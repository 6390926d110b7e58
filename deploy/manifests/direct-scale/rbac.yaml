# What --direct-scale needs. Narrow it to the kinds that your models are.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-direct-scale
rules:
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-direct-scale
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rouse-direct-scale
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: rouse
