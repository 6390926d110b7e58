{{/*
Names are fixed, since triggers and the command line find Rouse by them. So a
namespace holds one release. Takes (list $ NAME).
*/}}
{{- define "rouse.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: rouse
{{- end }}

{{/* The labels of one component's pods. Takes its name. */}}
{{- define "rouse.selector" -}}
app.kubernetes.io/name: rouse
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* rouse.metadata, with the labels by which Prometheus and Grafana pick objects. */}}
{{- define "rouse.monitoringMetadata" -}}
{{- $ := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- merge (dict "app.kubernetes.io/name" "rouse") (default dict $.Values.monitoring.labels) (index . 2) | toYaml | nindent 2 }}
{{- end }}

{{/* Gives "true" or nothing for directScale or directScaleDown. Takes (list $ KEY). */}}
{{- define "rouse.enabled" -}}
{{- $v := (index . 0).Values }}
{{- $stated := get $v (index . 1) }}
{{- if kindIs "bool" $stated | ternary $stated (not $v.mirror) }}true{{ end }}
{{- end }}

{{/* The name of an object that releases in other namespaces may make too. Takes (list $ NAME SEPARATOR). */}}
{{- define "rouse.sharedName" -}}
{{- $own := (index . 0).Release.Namespace }}
{{- index . 1 }}{{ if ne $own "rouse" }}{{ index . 2 }}{{ $own }}{{ end }}
{{- end }}

{{/*
Gives some rules in a list of namespaces, or everywhere if that is empty. Takes a dict
of root, name, namespaces, why and rules. They go to the scalers' account, and with
"toActivators" to the activators' too.
*/}}
{{- define "rouse.grant" -}}
{{- $own := .root.Release.Namespace }}
{{- $name := include "rouse.sharedName" (list .root .name ":") }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespaces) }}
{{- range $namespace := default (list "") .namespaces }}
---
# {{ $.why }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: rouse
rules:
  {{- $.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: rouse
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: rouse
    namespace: {{ quote $own }}
  {{- if $.toActivators }}
  - kind: ServiceAccount
    name: rouse-activator
    namespace: {{ quote $own }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Four fifths of a memory limit, so that Go collects before the kernel kills. */}}
{{- define "rouse.goMemLimit" -}}
{{- $unit := regexFind "[MG]i?$" . }}
{{- $bytes := mulf (trimSuffix $unit .) (get (dict "M" 1e6 "G" 1e9 "Mi" 1048576 "Gi" 1073741824) $unit) }}
{{- divf (mulf $bytes 0.8) 1048576 | int }}MiB
{{- end }}
