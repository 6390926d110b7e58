# Made from deploy/chart by "make manifests". Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-activator
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: activator
---
# The activators carry the traffic, and report it to every scaler.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-activator
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: activator
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: activator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: activator
    spec:
      serviceAccountName: rouse-activator
      enableServiceLinks: false
      # --shutdown-delay (5s) and --drain-timeout, with time to spare.
      terminationGracePeriodSeconds: 620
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
              app.kubernetes.io/component: activator
      containers:
        - name: activator
          image: rouse:dev
          command: [/activator]
          args:
            - --namespace=*
            - --claim=rouse-scaler.rouse
            - --direct-scale
            - --direct-scale-down
            - --events
            - --report-to=rouse-reports.rouse.svc:50051
            - --drain-timeout=600s
          env:
            - name: GOMEMLIMIT
              value: 1638MiB
          ports:
            - name: http
              containerPort: 8080
            - name: admin
              containerPort: 9090
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
