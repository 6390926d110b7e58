#!/usr/bin/env bash
# Installs the programs that "make e2e" runs. Safe to repeat.
#
#   $ROUSE_TOOLS/kubernetes  links to etcd, the control plane, kubectl, Helm, Prometheus and promtool
#   $ROUSE_TOOLS/keda        KEDA's operator, adapter and admission webhook, and a link to its source
#   $ROUSE_TOOLS/servers     links to llama-server, ollama and vllm, each in a conda environment of its own
#   $ROUSE_TOOLS/models      tiny models for those
#   $ROUSE_TOOLS/node        the npm SDKs, and Codex
#   $ROUSE_TOOLS/python      a conda environment with Python's SDKs
#   $ROUSE_TOOLS/releases    the source and the binaries of Rouse's latest release
#   $ROUSE_TOOLS/tools       a conda environment, if PATH lacked any program
#   $ROUSE_TOOLS/debian      promtool, if PATH lacked it
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
dir=${ROUSE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rouse}
mkdir -p "$dir"/{kubernetes,keda,servers,models,node}
dir=$(realpath "$dir")
conda=$dir/tools
debian=$dir/debian
# What only the tests run is not worth optimising, which slows the compiler.
quick=-gcflags='all=-N -l -dwarf=false'

need_micromamba() {
  if ! command -v micromamba >/dev/null; then
    echo "$0: $1 is not on PATH. Install it, or install micromamba so that this script can." >&2
    exit 1
  fi
}

install_packages() {
  need_micromamba "$1"
  # "create" would wipe whatever else the environment holds.
  local action=create
  [[ -d $conda/conda-meta ]] && action=install
  micromamba "$action" -y -p "$conda" -c conda-forge \
    etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 prometheus=2.34.0
}

# conda-forge's Prometheus comes without promtool. Debian's is unpacked, since
# installing it would need root and start a server.
unpack_promtool() (
  if ! command -v apt-get >/dev/null; then
    echo "$0: promtool is not on PATH. Install it; it comes with Prometheus." >&2
    exit 1
  fi
  package=prometheus
  apt-cache show promtool 2>/dev/null | grep '^Package: promtool$' >/dev/null && package=promtool
  mkdir -p "$debian"
  cd "$debian"
  apt-get download -qq "$package"
  dpkg-deb --fsys-tarfile ./*.deb | tar -x --strip-components=3 ./usr/bin/promtool
  rm ./*.deb
)

# link NAME [DIR] links the first NAME found in DIR, on PATH or among what this script installs.
link() {
  local name=$1 search=${2:+$2:}$PATH:$conda/bin:$debian path
  if ! PATH=$search command -v "$name" >/dev/null; then
    if [[ $name == promtool ]]; then unpack_promtool; else install_packages "$name"; fi
  fi
  path=$(PATH=$search command -v "$name")
  ln -sfn "$(realpath "$path")" "$dir/kubernetes/$name"
}

link etcd
link helm
link prometheus
link promtool
link kube-apiserver
# The copies beside the API server are the ones sure to match its version.
release=$(dirname "$(realpath "$dir/kubernetes/kube-apiserver")")
link kube-controller-manager "$release"
link kubectl "$release"

# server PROGRAM PACKAGE links a model server. Ollama crashes beside llama.cpp's
# libraries, so they share no environment. One on PATH is taken only if there is
# no micromamba, since the docs name the versions that are tested.
server() {
  local env=$dir/${2%%=*} path
  path=$env/bin/$1
  if ! command -v micromamba >/dev/null && command -v "$1" >/dev/null; then
    path=$(command -v "$1")
  elif [[ ! -x $path || $(cat "$env/stamp" 2>/dev/null) != "$2" ]]; then
    need_micromamba "$1"
    rm -rf "$env"
    micromamba create -y -q -p "$env" -c conda-forge "$2"
    echo "$2" >"$env/stamp"
  fi
  ln -sfn "$path" "$dir/servers/$1"
}

server llama-server 'llama.cpp=9222=cpu*'
server ollama 'ollama=0.24.0=cpu*'

# conda-forge builds vLLM only for CUDA. So it goes in without its dependencies,
# beside those that it needs to run with the stand-in worker of test/vllm.
install_vllm() {
  local env=$1 url
  need_micromamba vllm
  rm -rf "$env"
  micromamba create -y -q -p "$env" -c conda-forge --file "$root/test/vllm/packages.txt"
  url=$(micromamba search -c conda-forge --json 'vllm=0.10.2=*py311*' | grep -o 'https\?://[^"]*/vllm-[^"]*\.conda' | head -n 1)
  printf '@EXPLICIT\n%s\n' "$url" >"$env/vllm.txt"
  micromamba install -y -q -p "$env" --file "$env/vllm.txt"
  cp "$root/test/vllm/packages.txt" "$env/stamp"
}

vllm=$dir/vllm
cmp -s "$root/test/vllm/packages.txt" "$vllm/stamp" || install_vllm "$vllm"
rm -rf "$vllm/standin"
cp -R "$root/test/vllm" "$vllm/standin"
ln -sfn "$vllm/standin/vllm" "$dir/servers/vllm"
"$vllm/bin/python" "$vllm/standin/write_model.py" "$dir/models/vllm"

go run -C "$root" ./test/tinymodel "$dir/models/tiny.gguf"
go run -C "$root" ./test/tinymodel -embedding "$dir/models/embed.gguf"
go run -C "$root" ./test/tinymodel -tools "$dir/models/caller.gguf"
# The model never stops by itself, and Ollama's command line cannot set a limit.
printf 'FROM tiny.gguf\nPARAMETER num_predict 8\nPARAMETER temperature 0\nPARAMETER num_thread 1\n' >"$dir/models/tiny.Modelfile"
printf 'FROM tiny.gguf\nPARAMETER num_thread 1\n' >"$dir/models/endless.Modelfile"
printf 'FROM embed.gguf\nPARAMETER num_thread 1\n' >"$dir/models/embed.Modelfile"

go -C "$root/test/clients" mod download
if [[ ! -d $dir/node/node_modules ]] || ! cmp -s {"$root/test/clients/node","$dir/node"}/package-lock.json; then
  rm -rf "$dir/node/node_modules"
  cp "$root"/test/clients/node/package{,-lock}.json "$dir/node"
  npm ci --prefix "$dir/node" --ignore-scripts --no-audit --no-fund
fi

sdks=$root/test/clients/python/packages.txt
if ! cmp -s "$sdks" "$dir/python/stamp"; then
  need_micromamba "Python's SDKs"
  rm -rf "$dir/python"
  micromamba create -y -q -p "$dir/python" -c conda-forge --file "$sdks"
  cp "$sdks" "$dir/python/stamp"
fi

release=$(sed -n 's/^const LatestRelease = "\(.*\)"$/\1/p' "$root/test/rig/releases.go")
tree=$dir/releases/$release
if ! git -C "$root" cat-file -e "$release^{commit}"; then
  echo "$0: the history lacks the release $release, so its tests will be skipped. Run: git fetch --unshallow" >&2
elif [[ ! -x $tree/bin/scaler ]]; then
  mkdir -p "$tree"
  git -C "$root" archive "$release" | tar -x -C "$tree"
  go build -C "$tree" "$quick" -buildvcs=false -o bin/ \
    -ldflags="-w -X github.com/rouse-scaler/rouse/internal/config.version=$release" ./cmd/...
fi

cd "$root/test/tools"

# The tests read KEDA's CRDs and RBAC from its module, and cannot download it.
keda=github.com/kedacore/keda/v2
go mod download "$keda"
ln -sfn "$(go list -m -f '{{.Dir}}' "$keda")" "$dir/keda/src"

# Go's build cache is trimmed after a few days, and this build is too slow to repeat for nothing.
stamp=$(cat go.mod go.sum | cksum)
if [[ ! -x $dir/keda/operator || ! -x $dir/keda/adapter || ! -x $dir/keda/webhooks || $(cat "$dir/keda/stamp" 2>/dev/null) != "$stamp" ]]; then
  echo "Building KEDA. The first time, this takes several minutes." >&2
  go build "$quick" -ldflags='-s -w' -o "$dir/keda/" tool
  echo "$stamp" >"$dir/keda/stamp"
fi
