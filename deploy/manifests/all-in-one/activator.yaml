# One process that carries the traffic and answers KEDA. Apply it with
# ../00-base.yaml, in place of ../activator.yaml and ../scaler.yaml.
# It reports to its own Service, so that during an upgrade the old pod and the
# new one both have the whole count.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-activator
  namespace: rouse
  labels:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: activator
spec:
  replicas: 1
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
      # --shutdown-delay (5s) and --drain-timeout (10m), with time to spare.
      terminationGracePeriodSeconds: 620
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: activator
          image: rouse:dev
          command: [/activator]
          args:
            - --namespace=*
            - --grpc-listen=:50051
            - --report-to=rouse-reports.rouse.svc:50051
          env:
            - name: GOMEMLIMIT
              value: 800MiB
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
              cpu: 250m
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
