# Made from deploy/chart by "make manifests". Do not edit.
---
# All in one. It reports to its own Service, so that in an upgrade both pods have the whole count.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-activator
  namespace: "rouse"
  labels:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: activator
spec:
  replicas: 1
  # The old pod stays until cached DNS answers have expired, and it reports to the new one.
  minReadySeconds: 30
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
        rouse/scaler: "true"
    spec:
      serviceAccountName: rouse
      enableServiceLinks: false
      # --shutdown-delay (5s) and --drain-timeout, with time to spare.
      terminationGracePeriodSeconds: 620
      securityContext:
        # The image names its user, and some platforms assign their own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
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
            - --grpc-listen=:50051
            - --report-to=rouse-reports.rouse.svc:50051
            - --drain-timeout=600s
          env:
            - name: GOMEMLIMIT
              value: 1638MiB
          ports:
            - name: http
              containerPort: 8080
            - name: grpc
              containerPort: 50051
            - name: admin
              containerPort: 9090
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            initialDelaySeconds: 10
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
