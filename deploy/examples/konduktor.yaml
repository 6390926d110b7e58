# Rouse in place of konduktor's activator, under the same names, port, variables
# and rights. On an existing install only the image changes; build it with
# "make image-mirror".
apiVersion: v1
kind: Namespace
metadata:
  name: aibrix-activator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: aibrix-activator
  namespace: aibrix-activator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aibrix-activator
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: aibrix-activator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: aibrix-activator
subjects:
  - kind: ServiceAccount
    name: aibrix-activator
    namespace: aibrix-activator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aibrix-activator
  namespace: aibrix-activator
spec:
  # Each replica would count only the requests that reach it.
  replicas: 1
  selector:
    matchLabels:
      app: aibrix-activator
  template:
    metadata:
      labels:
        app: aibrix-activator
    spec:
      serviceAccountName: aibrix-activator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: activator
          image: rouse-mirror:dev
          env:
            - {name: ROUSE_MIRROR, value: "true"} # The mirror image sets this itself.
            - {name: NAMESPACE, value: default}
            - {name: WINDOW_SEC, value: "30"}
            - {name: CAPACITY_RPS, value: "1.0"}
            - {name: MIN_REPLICA_ON_WAKE, value: "1"}
            - {name: MAX_REPLICAS, value: "8"}
            - {name: CLEANUP_INTERVAL, value: "300"}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: aibrix-activator
  namespace: aibrix-activator
  labels:
    app: aibrix-activator
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
    prometheus.io/path: /metrics
spec:
  selector:
    app: aibrix-activator
  ports:
    - name: http
      port: 8080
      targetPort: http
