# Sized by vLLM's own queue: one replica for every four requests that wait in it.
# Once the queue is empty, the model keeps the pods that its running requests fill.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: phi-mini
spec:
  selector:
    matchLabels: {app: phi-mini}
  template:
    metadata:
      labels: {app: phi-mini}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [microsoft/Phi-4-mini-instruct, --served-model-name=phi-mini]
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
  name: phi-mini
spec:
  selector: {app: phi-mini}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: phi-mini
spec:
  scaleTargetRef:
    name: phi-mini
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
        podMetric: vllm:num_requests_waiting
        podMetricTarget: "4"
        # The largest need wins, so set this high enough to leave it to the metric.
        capacityRPS: "20"
