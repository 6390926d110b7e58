{{- /* What the schema cannot say: values that contradict each other, or have no effect. */}}
{{- $v := .Values }}

{{- if eq $v.shape "all-in-one" }}
  {{- if gt (int $v.activator.replicas) 1 }}
    {{- fail "shape=all-in-one is one pod; for more activator.replicas, use shape=split" }}
  {{- end }}
  {{- if $v.scaler.replicas }}
    {{- fail "scaler.replicas has no effect with shape=all-in-one, which has no scalers" }}
  {{- end }}
{{- end }}

{{- if and $v.mirror $v.pools }}
  {{- fail "pools have no effect with mirror, which cannot hold a request while it waits for room" }}
{{- end }}
{{- if and $v.mirror $v.directScaleDown }}
  {{- fail "directScaleDown has no effect with mirror, which cannot know which pods are busy" }}
{{- end }}
{{- if and $v.mirror $v.corsOrigins }}
  {{- fail "corsOrigins has no effect with mirror, whose answers no page reads" }}
{{- end }}
{{- range $name, $pool := $v.pools }}
  {{- range $pool.namespaces }}
    {{- if and $v.watchNamespaces (not (has . $v.watchNamespaces)) }}
      {{- fail (printf "pools.%s.namespaces has %s, which is not in watchNamespaces" $name .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if and $v.tls.grpc.mutual (not $v.tls.grpc.secretName) }}
  {{- fail "tls.grpc.mutual needs tls.grpc.secretName" }}
{{- end }}

{{- if and (not $v.networkPolicy.enabled) (or $v.networkPolicy.trafficFrom $v.networkPolicy.adminFrom) }}
  {{- fail "networkPolicy.trafficFrom and adminFrom have no effect unless networkPolicy.enabled is true" }}
{{- end }}

{{- with $v.monitoring }}
  {{- if and .labels (not (or .serviceMonitor .prometheusRule .dashboard)) }}
    {{- fail "monitoring.labels has no effect without monitoring.serviceMonitor, prometheusRule or dashboard" }}
  {{- end }}
{{- end }}

{{- range list "app.kubernetes.io/name" "app.kubernetes.io/component" "rouse/scaler" }}
  {{- if hasKey (default dict $v.podLabels) . }}
    {{- fail (printf "podLabels must not set %s, by which the Services find their pods" .) }}
  {{- end }}
{{- end }}

{{- /* Set behind the chart's back, these flags would lack their RBAC rule, Secret, port or grace period. */}}
{{- $fixed := "the chart's fixed ports and addresses" }}
{{- $owners := dict
  "namespace" "watchNamespaces" "mirror" "mirror" "pool" "pools" "direct-scale" "directScale"
  "direct-scale-down" "directScaleDown" "events" "events"
  "drain-timeout" "activator.drainTimeoutSeconds" "api-keys-file" "apiKeys.secretName" "cors-origins" "corsOrigins"
  "remotes-file" "remotes.secretName"
  "tls-cert-file" "tls.traffic.secretName" "tls-key-file" "tls.traffic.secretName"
  "grpc-tls-cert-file" "tls.grpc.secretName" "grpc-tls-key-file" "tls.grpc.secretName"
  "report-ca-file" "tls.grpc.secretName" "grpc-client-ca-file" "tls.grpc.mutual"
  "listen" $fixed "admin-listen" $fixed "grpc-listen" $fixed "report-to" $fixed }}
{{- range $arg := concat (default list $v.extraArgs) (default list $v.activator.extraArgs) }}
  {{- $flag := splitList "=" $arg | first }}
  {{- with get $owners (trimPrefix "--" $flag) }}
    {{- fail (printf "extraArgs must not set %s; use %s" $flag .) }}
  {{- end }}
{{- end }}
{{- range $variable := $v.extraEnv }}
  {{- with and (hasPrefix "ROUSE_" .name) (get $owners (trimPrefix "ROUSE_" .name | kebabcase)) }}
    {{- fail (printf "extraEnv must not set %s; use %s" $variable.name .) }}
  {{- end }}
{{- end }}

{{- /* A scaler would refuse to start with one of these. */}}
{{- range $arg := $v.extraArgs }}
  {{- $flag := splitList "=" $arg | first }}
  {{- if has $flag (list "--max-body" "--max-buffered" "--allow-routes" "--access-log") }}
    {{- fail (printf "only activators take %s; move it from extraArgs to activator.extraArgs" $flag) }}
  {{- end }}
{{- end }}
{{- range $v.activator.extraArgs }}
  {{- if and $v.mirror (hasPrefix "--allow-routes" .) }}
    {{- fail "--allow-routes has no effect with mirror, which forwards nothing" }}
  {{- end }}
{{- end }}
