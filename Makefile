# Every target installs the programs that it needs, at pinned versions, into ~/.cache/belay.

TAGS := loopback,lab,bench
PLUGINS := bastion kubeconfig-audit teardown
SCRIPTS := .ci/run krew/install krew/lib.sh krew/notices krew/package krew/release test/run test/tools/install test/tools/cache.sh test/lab/lab $(wildcard test/lab/lib/*.sh test/lab/testdata/*.sh)
# These run on a user's machines, under whichever sh is there.
POSIX_SCRIPTS := $(shell find pkg -name '*.sh')

# A release's platforms, and the address that its krew index downloads from: see docs/releasing.md.
export PLATFORMS :=
export DOWNLOAD_URL :=
GORELEASER_FLAGS :=
GOVULNCHECK_FLAGS :=

.PHONY: build krew-install release-snapshot release demo picture test test-full bench lint lint-api renew-api vet vulncheck

# A release's settings, so that the dependencies are compiled once for all.
build lint lint-api renew-api vet: export CGO_ENABLED := 0
build lint lint-api renew-api vet: export GOFLAGS := $(shell go env GOFLAGS) -trimpath

build:
	go build -o dist/bin/ ./cmd/...

krew-install:
	@krew/install $(PLUGINS)

release-snapshot:
	@krew/release --snapshot $(GORELEASER_FLAGS)

release:
	@krew/release $(GORELEASER_FLAGS)

demo:
	@printf 'Compiling the demo... '; started=$$(date +%s); \
		go build -o dist/demo ./test/demo && echo "$$(($$(date +%s) - started)) s"
	@dist/demo

picture:
	go run ./test/picture

test:
	@test/run

test-full:
	@BELAY_TEST_FULL=1 test/run

bench:
	go test -tags bench -run '^$$' -bench . -benchtime 1x -timeout 60m -p 1 ./test/bench/...

# A cache that clones share would report one clone's findings under another's paths.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/dist/lint-cache
lint: lint-api
	@tools=$$(test/tools/install lint actionlint goreleaser) && PATH=$$tools:$$PATH && \
		shellcheck --external-sources $(SCRIPTS) && \
		$(if $(POSIX_SCRIPTS),shellcheck -s sh $(POSIX_SCRIPTS) &&) \
		actionlint .github/workflows/*.yml && \
		goreleaser check && \
		golangci-lint run --build-tags $(TAGS)

lint-api:
	@tools=$$(test/tools/install apidiff) && PATH=$$tools:$$PATH go run ./test/api

renew-api:
	go run ./test/api -renew

# The black-box tiers need a Unix, so Windows gets no tags.
vet:
	go build -C test/tools/vet -o ../../../dist/vet .
	GOOS=linux GOARCH=amd64 GOFLAGS=-tags=$(TAGS) dist/vet ./...
	GOOS=darwin GOARCH=arm64 GOFLAGS=-tags=$(TAGS) dist/vet ./...
	GOOS=windows GOARCH=amd64 dist/vet ./...
	go mod tidy -diff

# It asks Go's vulnerability database, so it needs the network, and `make lint` leaves it out.
vulncheck:
	@tools=$$(test/tools/install govulncheck) && for system in linux darwin windows; do \
		echo "govulncheck for $$system"; \
		GOOS=$$system CGO_ENABLED=0 "$$tools/govulncheck" $(GOVULNCHECK_FLAGS) ./cmd/... || exit; \
	done
