VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= rouse:dev
# docker, podman or buildah.
BUILDER ?= docker
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin))
LDFLAGS = -s -w -X github.com/rouse-scaler/rouse/internal/config.version=$(VERSION)
# Without gRPC's debug pages, and so without templates, the linker can drop a fifth of each server.
BUILD = CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags '$(LDFLAGS)'
# Under these names, rouse is a plugin of kubectl and that plugin's completion.
LINKS = kubectl-rouse kubectl_complete-rouse
# The race detector needs a C compiler, which a machine with only Go may lack.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Under testing/synctest, Go 1.26's race detector crashes now and then: https://go.dev/issue/78156.
RACE_CRASHES = $(and $(RACE),$(filter go1.26%,$(shell go env GOVERSION)))

.PHONY: build install dist demo test bench lint generate docs manifests image image-mirror e2e e2e-cluster e2e-clients long swaps cluster cluster-tools

build: ## Build the three commands into bin/.
	$(BUILD) -o bin/ ./cmd/...

install: build ## Install them, and the LINKS, into PREFIX/bin, or else where "go install" would.
	mkdir -p '$(DESTDIR)$(BINDIR)'
	install -m 755 bin/activator bin/scaler bin/rouse '$(DESTDIR)$(BINDIR)'
	for link in $(LINKS); do ln -sf rouse '$(DESTDIR)$(BINDIR)'/$$link; done

dist: ## Make an archive for each of PLATFORMS, and their checksums, in dist/.
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=rouse_$(subst /,-,$(VERSION))_$${os}_$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/ ./cmd/...; \
		for link in $(LINKS); do ln -s rouse dist/$$name/$$link; done; \
		tar -cf - LICENSE *.md deploy docs bench/*.md bench/*/*.md bench/*/*.svg | tar -xf - -C dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz >checksums.txt

demo: ## Watch simulated models wake, scale and sleep. ARGS=--once ends after one cycle.
	@go run ./cmd/rouse demo $(ARGS)

test: ## Run the tests that need no cluster.
	$(if $(RACE_CRASHES),GOTOOLCHAIN=go1.27.3) go test $(RACE) -timeout 20m ./...
	$(if $(RACE),go test -run TestRandomHistories ./internal/autoscale/decision)

bench: ## Compare Rouse with other proxies.
	go run ./bench/proxies $(ARGS)

# With their flag, the lint and the cluster tests share one build of every dependency.
lint: export GOFLAGS += $(RACE)
# The linter's cache holds absolute paths, and gives false findings once another checkout has gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	go vet -tags e2e,long ./...
	go vet -C test/clients -tags long ./...
	golangci-lint run
	golangci-lint run --config .golangci.new.yml
	cd test/clients && golangci-lint run
	cd test/clients && golangci-lint run --config ../../.golangci.new.yml
	ruff check test
	ruff format --check test
	shellcheck .ci/run deploy/render.sh test/*.sh test/vllm/vllm

generate: ## Remake the code under proto/. Needs buf.
	buf lint
	buf generate

docs: ## Remake the generated parts of docs/reference.
	ROUSE_UPDATE_DOCS=1 go test -count=1 -run '^TestReferenceHas' ./internal/cli ./internal/proxy ./test/deploy ./test/system

manifests: ## Remake deploy/manifests from the chart. Needs Helm, on PATH or from "make cluster-tools".
	PATH="$${ROUSE_TOOLS:-$${XDG_CACHE_HOME:-$$HOME/.cache}/rouse}/kubernetes:$$PATH" deploy/render.sh deploy/manifests

image:
	$(BUILDER) build --build-arg VERSION=$(VERSION) -t $(IMAGE) $(ARGS) .

image-mirror: IMAGE = rouse-mirror:dev
image-mirror:
	$(BUILDER) build --build-arg VERSION=$(VERSION) --target mirror -t $(IMAGE) $(ARGS) .

e2e: e2e-cluster e2e-clients ## Run both of the following, in a private network. Linux only.

e2e-clients: cluster-tools ## Test with real model servers, the official SDKs and Chromium.
	test/isolate.sh go test -C test/clients $(RACE) -count=1 -p 1 -parallel 4 -timeout 25m ./... $(ARGS)

e2e-cluster: cluster-tools ## Test against real Kubernetes and KEDA.
	test/isolate.sh go test $(RACE) -tags e2e -count=1 -p 1 -parallel 8 -timeout 20m ./test/cluster ./test/deploy ./test/e2e $(ARGS)

long: cluster-tools ## Run the soak, fault, flood, drain and edit tests, which are too long for CI. Linux only.
	test/isolate.sh go test -tags long -count=1 -p 1 -v -timeout 60m ./test/long/... $(ARGS)

swaps: cluster-tools ## Have "rouse serve" swap 300 times between real servers and a container. Linux only.
	test/isolate.sh go test -C test/clients -tags long -count=1 -v -timeout 60m -run TestSwaps . $(ARGS)

cluster: cluster-tools ## Open a shell beside the same cluster, with Rouse running.
	test/isolate.sh go run ./test/playground $(ARGS)

cluster-tools:
	go mod download
	test/setup.sh
