.DEFAULT_GOAL := help

BINARY := bin/azshelter
TOOLS := bin/tools
PYTHON = $(shell git ls-files 'internal/*.py' 'services/*.py')
PLATFORMS ?= linux/amd64,linux/arm64
# The race detector needs a C compiler. CI requires it.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Go cannot tell that the end-to-end tests depend on the binary they build.
GO_TEST := go test $(RACE) -count 1 -parallel 4 -timeout 15m

.PHONY: help build run install demo emulator test test-clients test-corpus test-pwsh test-az test-kernel bench soak lint generate
.PHONY: images dist test-chart test-cluster

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/azshelter
	CGO_ENABLED=0 go build -o $(BINARY) ./cmd/azshelter

run: export PORT ?= 3000
run: export ALLOW_COMMANDS ?= cat,echo,find,git,grep,head,ls,pwd,sort,tail,wc
run: export AZSHELTER_AZURE ?= full
run: build ## Serve MCP at http://localhost:3000/mcp, for this checkout (read-only) or AZSHELTER_WORKSPACE
	@echo
	@echo 'Connect a client to http://localhost:$(PORT)/mcp'
	@echo '  Claude Code:  claude mcp add --transport http azshelter http://localhost:$(PORT)/mcp'
	@echo '  VS Code:      code --add-mcp '\''{"name":"azshelter","type":"http","url":"http://localhost:$(PORT)/mcp"}'\'
	@echo '  Claude Desktop starts the server itself: see README.md'
	@echo
	@exec $(BINARY) http

install: ## Install azshelter in Go's bin directory
	CGO_ENABLED=0 go install ./cmd/azshelter

images: ## Build the three images for PLATFORMS, and push them to REGISTRY (needs docker)
	release/images --platform $(PLATFORMS) --push

dist: ## Build the archives, the packaged chart and their checksums in dist/ (needs helm, zip)
	release/dist

demo: build ## Call every tool, with an emulator in place of Azure
	go run ./test/demo $(BINARY)

emulator: ## Run the Azure emulator until Ctrl-C, and print the environment for your own client
	@go run ./test/runemulator

test: ## Run the tests that need only Go, git and a base system; TAGS=az,chart,clients,corpus,pwsh adds those below
	$(GO_TEST) -tags '$(TAGS)' ./... ./examples/...

test-clients: test/clients/node_modules ## Test with the MCP conformance suite, the Inspector, the TypeScript SDK and curl (needs Node.js 26)
	$(GO_TEST) -tags clients -run '^TestClient' ./test/e2e

test-corpus: ## Compare common commands in the sandbox with bash (needs curl, gcc, jq, npm, python3, pytest)
	$(GO_TEST) -tags corpus -run '^TestCorpus' ./test/e2e

test-pwsh: ## Test PowerShell in Cloud Shell (needs pwsh)
	$(GO_TEST) -tags pwsh -run '^TestPwsh' ./services/cloudshell/...

test-az: ## Test with the real Azure CLI against the emulator, and run the guides' commands (needs az, curl)
	$(GO_TEST) -tags az -run '^TestRealAz' ./internal/azforkserver ./services/cloudshell/... ./test/emulator ./test/e2e ./test/guides

test-chart: ## Test what the Helm chart renders (needs helm)
	$(GO_TEST) -tags chart ./test/chart

test-cluster: ## Run the chart on the cluster that KUBECONFIG names (needs docker, kind, kubectl, helm)
	test/cluster/run

test-kernel: ## Run the confinement tests on Debian's own kernel, under qemu (needs root)
	test/kernel/run

bench: build ## Time each interface beside its baseline (needs az); PEER='command' and PEER2 add other MCP servers
	go run ./test/bench/exec $(BINARY) '$(PEER)' '$(PEER2)'
	@echo
	go run ./test/bench/cloudshell
	@echo
	go run ./test/bench/az $(BINARY)

soak: ## Load the three services for ten minutes, with 200 callers and backend crashes (needs user namespaces)
	test/soak/run

# As the product is built, so that all three share compiled packages.
lint demo emulator: export CGO_ENABLED = 0
lint: $(TOOLS) ## Run the linters, and check that generated code is fresh (needs buf, golangci-lint, shellcheck, helm, ruff, mypy)
	buf lint
	buf format --diff --exit-code
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && buf generate --output "$$fresh" && \
		diff -r --exclude '*.proto' proto "$$fresh/proto" || { echo 'The generated code is stale: run make generate'; exit 1; }
	go mod tidy -diff
	test/lint/check_vocabulary.sh
	go vet ./... ./examples/...
	golangci-lint run ./... ./examples/...
	git ls-files -z '*.sh' .ci release test/cluster/run test/soak/run test/kernel | xargs -0 shellcheck
	helm lint --strict --quiet charts/azshelter
	helm lint --strict --quiet charts/azshelter --values test/chart/testdata/everything.yaml
	ruff check $(PYTHON)
	ruff format --diff $(PYTHON)
	mypy $(PYTHON)
	for target in darwin/arm64 windows/amd64 linux/arm64; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go build -o /dev/null ./cmd/azshelter || exit; \
	done

generate: $(TOOLS) ## Regenerate the gRPC code, the snapshots of the tools, the chart's policy schema and the reference (needs buf)
	buf generate
	go test ./services/front/internal/tools ./test/chart -update
	go test ./cmd/azshelter -update

# protoc-gen-go comes from the product's module, so that it matches the runtime.
$(TOOLS): tools/go.mod go.mod
	cd tools && GOWORK=off GOBIN='$(CURDIR)/$(TOOLS)' go install tool
	go build -o $(TOOLS)/ google.golang.org/protobuf/cmd/protoc-gen-go
	touch $@

test/clients/node_modules: test/clients/package-lock.json
	cd test/clients && npm ci --ignore-scripts --no-audit --no-fund
	touch $@
