# Any kind with /scale can sleep. Name it in scaleTargetRef.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: granite
spec:
  serviceName: granite
  selector:
    matchLabels: {app: granite}
  template:
    metadata:
      labels: {app: granite}
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: server
          image: vllm/vllm-openai:v0.34.0
          args: [ibm-granite/granite-3.3-8b-instruct, --served-model-name=granite]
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
  name: granite
spec:
  selector: {app: granite}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: granite
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: granite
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
