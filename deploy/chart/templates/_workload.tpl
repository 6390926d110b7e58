{{/*
A component's Deployment, and its disruption budget. Takes a dict of root, name,
replicas, why, and the roles that its pods play: carriesTraffic and answersKEDA.
*/}}
{{- define "rouse.workload" -}}
{{- $v := .root.Values }}
{{- $resources := (get $v .name).resources }}
{{- $secrets := include "rouse.secrets" . | fromYaml -}}
# {{ .why }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rouse.metadata" (list .root (print "rouse-" .name)) | nindent 2 }}
    app.kubernetes.io/component: {{ .name }}
spec:
  replicas: {{ int .replicas }}
  {{- if and .answersKEDA .carriesTraffic }}
  # The old pod stays until cached DNS answers have expired, and it reports to the new one.
  minReadySeconds: 30
  {{- end }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "rouse.selector" .name | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rouse.selector" .name | nindent 8 }}
        {{- if .answersKEDA }}
        rouse/scaler: "true"
        {{- end }}
        {{- with $v.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $v.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ if .answersKEDA }}rouse{{ else }}rouse-activator{{ end }}
      enableServiceLinks: false
      {{- if .carriesTraffic }}
      # --shutdown-delay (5s) and --drain-timeout, with time to spare.
      terminationGracePeriodSeconds: {{ add $v.activator.drainTimeoutSeconds 20 }}
      {{- end }}
      securityContext:
        # The image names its user, and some platforms assign their own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $v $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .replicas) 1) (not $v.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "rouse.selector" .name | nindent 14 }}
      {{- end }}
      containers:
        - name: {{ .name }}
          image: {{ printf "%s:%s" $v.image.repository $v.image.tag | toYaml }}
          command: [/{{ .name }}]
          args:
            {{- include "rouse.args" . | trim | nindent 12 }}
          {{- with include "rouse.env" (list $v.extraEnv $resources) | trim }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          ports:
            {{- if .carriesTraffic }}
            - name: http
              containerPort: 8080
            {{- end }}
            {{- if .answersKEDA }}
            - name: grpc
              containerPort: 50051
            {{- end }}
            - name: admin
              containerPort: 9090
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            {{- if and .answersKEDA .carriesTraffic }}
            initialDelaySeconds: 10
            {{- else if .answersKEDA }}
            # CoreDNS caches its answers for 30 s, and every activator must have found
            # this pod before KEDA does.
            initialDelaySeconds: 40
            {{- end }}
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with $resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- with $secrets }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - name: {{ $name }}
              mountPath: /etc/rouse/{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $name, $secret := . }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret.name }}
            items:
              {{- range $secret.keys }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
      {{- end }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rouse.metadata" (list .root (print "rouse-" .name)) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rouse.selector" .name | nindent 6 }}
{{- end }}
{{- end }}

{{/* Takes what rouse.workload does. */}}
{{- define "rouse.args" -}}
{{- $v := .root.Values }}
{{- $own := .root.Release.Namespace }}
- --namespace={{ join "," $v.watchNamespaces | default "*" }}
{{- /* A flag would override the variable. */}}
{{- $variables := list }}
{{- range $v.extraEnv }}{{ $variables = append $variables .name }}{{ end }}
{{- if not (has "ROUSE_CLAIM" $variables) }}
- --claim=rouse-scaler.{{ $own }}
{{- end }}
{{- if $v.mirror }}
- --mirror
{{- end }}
{{- if include "rouse.enabled" (list .root "directScale") }}
- --direct-scale
{{- end }}
{{- if include "rouse.enabled" (list .root "directScaleDown") }}
- --direct-scale-down
{{- end }}
{{- if $v.events }}
- --events
{{- end }}
{{- range $name, $pool := $v.pools }}
- --pool={{ $name }}={{ $pool.gpus }}{{ if hasKey $pool "maxParked" }}:maxParked={{ $pool.maxParked }}{{ end }}{{ with $pool.namespaces }}@{{ join "+" . }}{{ end }}
{{- end }}

{{- if .carriesTraffic }}
{{- if .answersKEDA }}
- --grpc-listen=:50051
{{- end }}
- --report-to=rouse-reports.{{ $own }}.svc:50051
- --drain-timeout={{ int $v.activator.drainTimeoutSeconds }}s
{{- with $v.corsOrigins }}
- {{ print "--cors-origins=" (join "," .) | quote }}
{{- end }}
{{- if $v.apiKeys.secretName }}
- --api-keys-file=/etc/rouse/api-keys/keys
{{- end }}
{{- if ($v.remotes).secretName }}
- --remotes-file=/etc/rouse/remotes/remotes.yaml
{{- end }}
{{- if $v.tls.traffic.secretName }}
- --tls-cert-file=/etc/rouse/traffic-tls/tls.crt
- --tls-key-file=/etc/rouse/traffic-tls/tls.key
{{- end }}
{{- end }}

{{- if $v.tls.grpc.secretName }}
{{- if or .answersKEDA $v.tls.grpc.mutual }}
- --grpc-tls-cert-file=/etc/rouse/grpc-tls/tls.crt
- --grpc-tls-key-file=/etc/rouse/grpc-tls/tls.key
{{- end }}
{{- if and .answersKEDA $v.tls.grpc.mutual }}
- --grpc-client-ca-file=/etc/rouse/grpc-tls/ca.crt
{{- end }}
{{- if .carriesTraffic }}
- --report-ca-file=/etc/rouse/grpc-tls/ca.crt
{{- end }}
{{- end }}

{{- with $v.extraArgs }}
{{ toYaml . }}
{{- end }}
{{- with and .carriesTraffic $v.activator.extraArgs }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/*
The Secrets that rouse.args refers to, by directory. With the keys listed, a pod
sees no more than it needs, and a missing one is named in its events.
*/}}
{{- define "rouse.secrets" -}}
{{- $v := .root.Values }}
{{- with and .carriesTraffic $v.apiKeys.secretName }}
api-keys: {name: {{ quote . }}, keys: [keys]}
{{- end }}
{{- with and .carriesTraffic ($v.remotes).secretName }}
remotes: {name: {{ quote . }}, keys: [remotes.yaml]}
{{- end }}
{{- with and .carriesTraffic $v.tls.traffic.secretName }}
traffic-tls: {name: {{ quote . }}, keys: [tls.crt, tls.key]}
{{- end }}
{{- with $v.tls.grpc.secretName }}
grpc-tls:
  name: {{ quote . }}
  keys:
    {{- if or $.answersKEDA $v.tls.grpc.mutual }}
    - tls.crt
    - tls.key
    {{- end }}
    {{- if or $.carriesTraffic $v.tls.grpc.mutual }}
    - ca.crt
    {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list EXTRA_ENV RESOURCES). */}}
{{- define "rouse.env" -}}
{{- $limit := dig "limits" "memory" "" (default dict (index . 1)) }}
{{- range index . 0 }}
{{- if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}
{{- end }}
{{- with $limit }}
- name: GOMEMLIMIT
  value: {{ include "rouse.goMemLimit" . }}
{{- end }}
{{- with index . 0 }}
{{ toYaml . }}
{{- end }}
{{- end }}
