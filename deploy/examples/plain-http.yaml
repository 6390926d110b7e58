# Two plain HTTP services: one reached by "Host: notebook", and one under
# /wiki, which it does not see.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
spec:
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: server
          image: nginxinc/nginx-unprivileged:1.28
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
          lifecycle:
            # Waits until the port 8080 has no connection, so that no request is cut.
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8080 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
---
apiVersion: v1
kind: Service
metadata:
  name: notebook
spec:
  selector: {app: notebook}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: notebook
spec:
  scaleTargetRef:
    name: notebook
  maxReplicaCount: 4
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 120}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        idleTimeout: 5m
        hosts: notebook, *.notebook.example.com
        capacityRPS: "50"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
spec:
  selector:
    matchLabels: {app: wiki}
  template:
    metadata:
      labels: {app: wiki}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: server
          image: nginxinc/nginx-unprivileged:1.28
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
          lifecycle:
            # Waits until the port 8080 has no connection, so that no request is cut.
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8080 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
---
apiVersion: v1
kind: Service
metadata:
  name: wiki
spec:
  selector: {app: wiki}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: wiki
spec:
  scaleTargetRef:
    name: wiki
  maxReplicaCount: 4
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 120}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        idleTimeout: 5m
        pathPrefix: /wiki
        stripPrefix: "true"
        capacityRPS: "50"
