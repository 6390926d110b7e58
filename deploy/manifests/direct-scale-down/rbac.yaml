# Made from deploy/chart by "make manifests". Do not edit.
---
# For --direct-scale-down, which lowers a workload's replicas.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-direct-scale-down
  labels:
    app.kubernetes.io/name: rouse
rules:
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
  # To set the deletion cost, by which Kubernetes picks the pod to remove.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-direct-scale-down
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rouse-direct-scale-down
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: "rouse"
