VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= rouse:dev
LDFLAGS = -s -w -X github.com/rouse-scaler/rouse/internal/app.version=$(VERSION)
# The race detector needs a C compiler, which a machine with only Go may lack.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build demo test lint generate image image-mirror e2e cluster cluster-tools

build: ## Build the three commands into bin/.
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: ## Watch simulated models wake, scale and sleep. ARGS=--once ends after one cycle.
	@go run ./cmd/rouse demo $(ARGS)

test: ## Run the tests that need no cluster.
	go test $(RACE) ./...

lint:
	go vet -tags e2e ./...
	golangci-lint run

generate: ## Remake the code under proto/. Needs buf.
	buf lint
	buf generate

image:
	docker build --build-arg VERSION=$(VERSION) -t $(IMAGE) .

image-mirror: IMAGE = rouse-mirror:dev
image-mirror:
	docker build --build-arg VERSION=$(VERSION) --target mirror -t $(IMAGE) .

e2e: cluster-tools ## Test against real Kubernetes and KEDA, in a private network. Linux only.
	test/isolate.sh go test $(RACE) -tags e2e -count=1 -p 1 -parallel 8 -timeout 20m ./test/... $(ARGS)

cluster: cluster-tools ## Open a shell beside the same cluster, with Rouse running.
	test/isolate.sh go run ./test/playground $(ARGS)

cluster-tools:
	go mod download
	test/setup.sh
