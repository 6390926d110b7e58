# A vLLM server that sleeps at zero replicas. Clients ask for the model "qwen".
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen
spec:
  # No replicas here: KEDA owns that field, and each apply would reset it.
  selector:
    matchLabels:
      app: qwen
  template:
    metadata:
      labels:
        app: qwen
    spec:
      # The most that the preStop hook may wait. Keep it above your longest request.
      terminationGracePeriodSeconds: 600
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.34.0
          args:
            - Qwen/Qwen2.5-1.5B-Instruct
            - --served-model-name=qwen
          ports:
            - name: http
              containerPort: 8000
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 2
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
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - name: shm
              mountPath: /dev/shm
      volumes:
        - name: shm
          emptyDir:
            medium: Memory
---
apiVersion: v1
kind: Service
metadata:
  name: qwen
spec:
  selector:
    app: qwen
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: qwen
spec:
  scaleTargetRef:
    name: qwen
  minReplicaCount: 0
  maxReplicaCount: 4
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          # Go to the desired number in one step.
          policies:
            - type: Pods
              value: 100
              periodSeconds: 1
        scaleDown:
          stabilizationWindowSeconds: 120
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        idleTimeout: 5m
        readinessPath: /health
