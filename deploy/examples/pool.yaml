# Two models that take turns on one GPU. Give the chart the value pools: {main: {gpus: 1}}.
# Rouse drains a model before a swap. The preStop hook is for rollouts and evictions.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coder
spec:
  replicas: 0
  # There is no second GPU for a rolling update.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: coder}
  template:
    metadata:
      labels: {app: coder}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-Coder-7B-Instruct, --served-model-name=coder]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          lifecycle:
            # Waits until the port 8000 has no connection, so that no request is cut.
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8000 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
          resources:
            limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: coder
spec:
  selector: {app: coder}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: coder
spec:
  scaleTargetRef:
    name: coder
  maxReplicaCount: 1
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        pool: main
        readinessPath: /health
        # A model that does not load gives the GPU back after this long.
        wakeTimeout: 10m
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: writer
spec:
  replicas: 0
  # There is no second GPU for a rolling update.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: writer}
  template:
    metadata:
      labels: {app: writer}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-7B-Instruct, --served-model-name=writer]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
          lifecycle:
            # Waits until the port 8000 has no connection, so that no request is cut.
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - >-
                    sleep 2; while printf ":%04X [^ ]* 0[14] " 8000 |
                    grep -qsf - /proc/net/tcp /proc/net/tcp6; do sleep 1; done
          resources:
            limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: writer
spec:
  selector: {app: writer}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: writer
spec:
  scaleTargetRef:
    name: writer
  maxReplicaCount: 1
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        pool: main
        readinessPath: /health
        # A model that does not load gives the GPU back after this long.
        wakeTimeout: 10m
