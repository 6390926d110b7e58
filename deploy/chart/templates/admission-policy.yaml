{{- /* Helm's error names the template in which a lookup is forbidden, so this one's name is the advice. */}}
{{- define "This install may not create the cluster-wide policy that confines Rouse. Have an administrator apply it and set admissionPolicy=false, or set directScaleDown=false. See docs/reference/chart.md" }}
{{- $_ := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" . }}
{{- end }}

{{- /* The value is missing after an upgrade with --reuse-values. */}}
{{- if and (include "rouse.enabled" (list . "directScaleDown")) (ne (toString .Values.admissionPolicy) "false") }}
{{- $name := include "rouse.sharedName" (list . "rouse-pod-patches" ".") }}
{{- template "This install may not create the cluster-wide policy that confines Rouse. Have an administrator apply it and set admissionPolicy=false, or set directScaleDown=false. See docs/reference/chart.md" $name }}
# RBAC can only let Rouse patch all of a pod. This narrows that to one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: rouse
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: by-rouse
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:rouse"
  variables:
    - name: cost
      expression: '"controller.kubernetes.io/pod-deletion-cost"'
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - message: Rouse may change only a pod's deletion cost, and not its spec.
      reason: Forbidden
      expression: object.spec == oldObject.spec
    - message: Rouse may change only a pod's deletion cost, and not its other metadata.
      reason: Forbidden
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName
    - message: Rouse may change only a pod's deletion cost, and no other annotation.
      reason: Forbidden
      expression: >-
        variables.before.all(key, key == variables.cost || key in variables.after) &&
        variables.after.all(key, key == variables.cost || variables.before[?key] == variables.after[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: rouse
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
