# Made from deploy/chart by "make manifests". Do not edit.
# What both shapes share. The name makes kubectl apply it first.
apiVersion: v1
kind: Namespace
metadata:
  name: rouse
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# RBAC can only let Rouse patch all of a pod. This narrows that to one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rouse-pod-patches
  labels:
    app.kubernetes.io/name: rouse
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: by-rouse
      expression: request.userInfo.username == "system:serviceaccount:rouse:rouse"
  variables:
    - name: cost
      expression: '"controller.kubernetes.io/pod-deletion-cost"'
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - message: Rouse may change only a pod's deletion cost, and not its spec.
      reason: Forbidden
      expression: object.spec == oldObject.spec
    - message: Rouse may change only a pod's deletion cost, and not its other metadata.
      reason: Forbidden
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName
    - message: Rouse may change only a pod's deletion cost, and no other annotation.
      reason: Forbidden
      expression: >-
        variables.before.all(key, key == variables.cost || key in variables.after) &&
        variables.after.all(key, key == variables.cost || variables.before[?key] == variables.after[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rouse-pod-patches
  labels:
    app.kubernetes.io/name: rouse
spec:
  policyName: rouse-pod-patches
  validationActions: [Deny]
---
# The account of the pods that answer KEDA. Only it may write anything.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rouse
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
---
# The account of the pods that only carry traffic.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rouse-activator
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
---
# Every pod reads the models and their workloads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse
  labels:
    app.kubernetes.io/name: rouse
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rouse
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: "rouse"
  - kind: ServiceAccount
    name: rouse-activator
    namespace: "rouse"
---
# For --direct-scale, which raises a workload's replicas.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-direct-scale
  labels:
    app.kubernetes.io/name: rouse
rules:
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-direct-scale
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rouse-direct-scale
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: "rouse"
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
---
# For --events, which records what happens to a model on its ScaledObject.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-events
  labels:
    app.kubernetes.io/name: rouse
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-events
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rouse-events
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: "rouse"
---
# For --events and --direct-scale-down: through Leases, scalers elect the one that acts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rouse-election
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rouse-election
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rouse-election
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: "rouse"
---
# Where clients send their requests.
apiVersion: v1
kind: Service
metadata:
  name: rouse
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: activator
  ports:
    - name: http
      port: 80
      targetPort: http
---
# The scalerAddress of every trigger. It leads to the pods that answer KEDA,
# whichever shape is installed.
apiVersion: v1
kind: Service
metadata:
  name: rouse-scaler
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  selector:
    app.kubernetes.io/name: rouse
    rouse/scaler: "true"
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
---
# The same pods, one address each, for the activators' reports. A new scaler
# needs reports before it is ready, and an old one until it has stopped.
apiVersion: v1
kind: Service
metadata:
  name: rouse-reports
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rouse
    rouse/scaler: "true"
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
---
# Metrics and status of every pod, draining ones too.
apiVersion: v1
kind: Service
metadata:
  name: rouse-admin
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rouse
  ports:
    - name: admin
      port: 9090
      targetPort: admin
---
# Whoever reaches the gRPC port can report demand, and so wake any model.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rouse
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: rouse
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 50051
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: "keda"
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rouse
              app.kubernetes.io/component: activator
    - ports:
        - port: 8080
    - ports:
        - port: 9090
