# Two roles as two workloads. Requests for "big" go to decode; prefill wakes and
# sleeps with it, at between half and twice its size. Add the arguments with
# which your servers hand work to each other.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: decode
spec:
  selector:
    matchLabels: {app: decode}
  template:
    metadata:
      labels: {app: decode}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-1.5B-Instruct, --served-model-name=big]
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
  name: decode
spec:
  selector: {app: decode}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: decode
spec:
  scaleTargetRef:
    name: decode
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
        model: big
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prefill
spec:
  selector:
    matchLabels: {app: prefill}
  template:
    metadata:
      labels: {app: prefill}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [Qwen/Qwen2.5-1.5B-Instruct, --served-model-name=big]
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
  name: prefill
spec:
  selector: {app: prefill}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: prefill
spec:
  scaleTargetRef:
    name: prefill
  maxReplicaCount: 8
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
        follows: decode
        minRatio: "0.5"
        maxRatio: "2"
        podMetric: vllm:num_requests_waiting
        podMetricTarget: "4"
