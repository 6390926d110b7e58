# Each scaler sums the reports of all activators, and answers KEDA.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-scaler
  namespace: rouse
  labels:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: scaler
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: scaler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: scaler
        rouse/scaler: "true"
    spec:
      serviceAccountName: rouse
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rouse
              app.kubernetes.io/component: scaler
      containers:
        - name: scaler
          image: rouse:dev
          command: [/scaler]
          args:
            - --namespace=*
          env:
            - name: GOMEMLIMIT
              value: 400MiB
          ports:
            - name: grpc
              containerPort: 50051
            - name: admin
              containerPort: 9090
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            # Time for cached DNS answers to expire, so that every activator has
            # found this pod before KEDA does.
            initialDelaySeconds: 10
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-scaler
  namespace: rouse
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: scaler
