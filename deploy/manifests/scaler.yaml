# Made from deploy/chart by "make manifests". Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-scaler
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: scaler
---
# Each scaler sums the reports of all activators, and answers KEDA.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-scaler
  namespace: "rouse"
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
        # The image names its user, and some platforms assign their own.
        runAsNonRoot: true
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
            - --claim=rouse-scaler.rouse
            - --direct-scale
            - --direct-scale-down
            - --events
          env:
            - name: GOMEMLIMIT
              value: 409MiB
          ports:
            - name: grpc
              containerPort: 50051
            - name: admin
              containerPort: 9090
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            # CoreDNS caches its answers for 30 s, and every activator must have found
            # this pod before KEDA does.
            initialDelaySeconds: 40
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
