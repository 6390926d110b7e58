# One model, "chat", on two kinds of GPU. Rouse runs the cheapest mix that
# covers the rate.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat-l4
spec:
  selector:
    matchLabels: {app: chat-l4}
  template:
    metadata:
      labels: {app: chat-l4}
    spec:
      terminationGracePeriodSeconds: 600
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-1.5B-Instruct, --served-model-name=chat]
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
  name: chat-l4
spec:
  selector: {app: chat-l4}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: chat-l4
spec:
  scaleTargetRef:
    name: chat-l4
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
        model: chat
        cost: "2"
        capacityRPS: "1"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat-a100
spec:
  selector:
    matchLabels: {app: chat-a100}
  template:
    metadata:
      labels: {app: chat-a100}
    spec:
      terminationGracePeriodSeconds: 600
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-1.5B-Instruct, --served-model-name=chat]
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
  name: chat-a100
spec:
  selector: {app: chat-a100}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: chat-a100
spec:
  scaleTargetRef:
    name: chat-a100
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
        model: chat
        cost: "5"
        capacityRPS: "4"
