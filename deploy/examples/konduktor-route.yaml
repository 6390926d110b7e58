# A gateway route that mirrors the requests for the model "llama" to the
# activator of konduktor.yaml. Needs the Gateway API.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llama
  namespace: default
spec:
  parentRefs:
    - name: aibrix-eg
      namespace: aibrix-system
  rules:
    - matches:
        - path: {type: PathPrefix, value: /v1}
          headers:
            - {name: model, value: llama}
      filters:
        - type: RequestMirror
          requestMirror:
            backendRef:
              name: aibrix-activator
              namespace: aibrix-activator
              port: 8080
      backendRefs:
        - name: llama
          port: 8000
---
# Lets routes in "default" name a Service in the activator's namespace.
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: mirror-to-activator
  namespace: aibrix-activator
spec:
  from:
    - group: gateway.networking.k8s.io
      kind: HTTPRoute
      namespace: default
  to:
    - group: ""
      kind: Service
      name: aibrix-activator
