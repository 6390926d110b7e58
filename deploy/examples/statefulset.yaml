# Any kind with /scale can sleep. Name it in scaleTargetRef.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mistral
spec:
  serviceName: mistral
  selector:
    matchLabels: {app: mistral}
  template:
    metadata:
      labels: {app: mistral}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.11.0
          args: [--model=mistralai/Mistral-7B-Instruct-v0.3, --served-model-name=mistral]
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
  name: mistral
spec:
  selector: {app: mistral}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mistral
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: mistral
  maxReplicaCount: 4
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 120}
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        capacityRPS: "2"
