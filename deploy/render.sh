#!/usr/bin/env bash
# Writes the chart's plain YAML into a directory. "make manifests" runs it.
set -euo pipefail

out=${1:?usage: $0 DIRECTORY}
chart=$(dirname "$0")/chart

# render VALUES TEMPLATE... drops the lines in which Helm's releases differ.
render() {
  local values=$1 template
  shift
  for template; do
    helm template rouse "$chart" --namespace=rouse --kube-version=1.30.0 --set="$values" --show-only="templates/$template.yaml"
  done | sed -e '/^# Source: /d' -e '/^$/d'
}

# write FILE COMMAND...
write() {
  local file=$out/$1
  shift
  mkdir -p "$(dirname "$file")"
  {
    echo '# Made from deploy/chart by "make manifests". Do not edit.'
    "$@"
  } >"$file"
}

base() {
  cat <<YAML
# What both shapes share. The name makes kubectl apply it first.
apiVersion: v1
kind: Namespace
metadata:
  name: rouse
  labels:
    pod-security.kubernetes.io/enforce: restricted
YAML
  render shape=split admission-policy rbac rbac-direct-scale rbac-direct-scale-down rbac-events rbac-election \
    services networkpolicy
}

write 00-base.yaml base
write activator.yaml render shape=split activator
write scaler.yaml render shape=split scaler
write all-in-one/activator.yaml render shape=all-in-one activator
write pools/rbac.yaml render pools.any.gpus=1 rbac-pools
write monitoring/servicemonitor.yaml render monitoring.serviceMonitor=true servicemonitor
write monitoring/prometheusrule.yaml render monitoring.prometheusRule=true prometheusrule
write monitoring/dashboard.yaml render monitoring.dashboard=true dashboard
