# Lets a Kthena ModelServing named "deepseek" sleep. A replica is a whole
# serving group. Kthena makes no Service with ports, so this adds one over the
# entry pods of the role that takes requests.
apiVersion: v1
kind: Service
metadata:
  name: deepseek
spec:
  selector:
    modelserving.volcano.sh/name: deepseek
    modelserving.volcano.sh/role: server
    modelserving.volcano.sh/entry: "true"
  ports:
    - {name: http, port: 80, targetPort: 8000}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: deepseek
spec:
  scaleTargetRef:
    apiVersion: workload.serving.volcano.sh/v1alpha1
    kind: ModelServing
    name: deepseek
  maxReplicaCount: 4
  # While no scaler answers, KEDA leaves the model up this long.
  cooldownPeriod: 900
  triggers:
    - type: external-push
      metadata:
        scalerAddress: rouse-scaler.rouse:50051
        idleTimeout: 5m
