#!/usr/bin/env bash
# Runs a command in a network namespace of its own, where the test cluster's pod
# addresses are local and nothing else can be reached. Run test/setup.sh first.
#
#   test/isolate.sh go test -tags e2e ./test/cluster
set -euo pipefail

if (($# == 0)); then
  echo "usage: $0 COMMAND [ARG...]" >&2
  exit 2
fi

export ROUSE_TOOLS=${ROUSE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rouse}
export PATH=$ROUSE_TOOLS/kubernetes:$PATH:/usr/sbin:/sbin
# Neither a module proxy nor an HTTP proxy is in reach from inside.
export GOPROXY=off
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY

flags=-n
((EUID == 0)) || flags=-rn

exec unshare "$flags" bash -ec '
  ip link set lo up
  ip route add local 10.244.0.0/16 dev lo
  exec "$@"
' "$0" "$@"
