# Every target installs the programs that it needs, at pinned versions, into ~/.cache/belay.

TAGS := loopback,lab,bench
PLUGINS := bastion kubeconfig-audit teardown
SCRIPTS := .ci/run krew/install krew/package test/run test/tools/install test/tools/cache.sh test/lab/lab $(wildcard test/lab/lib/*.sh test/lab/testdata/*.sh)

.PHONY: build krew-install demo test test-full bench lint vet

build:
	CGO_ENABLED=0 go build -o dist/bin/ ./cmd/...

krew-install:
	@krew/install $(PLUGINS)

demo:
	@go build -o dist/demo ./test/demo
	@dist/demo

test:
	@test/run

test-full:
	@BELAY_TEST_FULL=1 test/run

bench:
	go test -tags bench -run '^$$' -bench . -benchtime 1x -timeout 60m -p 1 ./test/bench/...

# A cache that clones share would report one clone's findings under another's paths.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/dist/lint-cache
lint:
	@bin=$$(test/tools/install lint) && "$$bin/shellcheck" --external-sources $(SCRIPTS) && "$$bin/golangci-lint" run --build-tags $(TAGS)

vet:
	go vet -tags $(TAGS) ./...
	go mod tidy -diff
