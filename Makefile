VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BIN     ?= bin
DIST    ?= dist
PREFIX  ?= /usr/local
# Flags for the program behind a target: make test ARGS=-race, make bench ARGS=-h
ARGS    ?=

RELEASE    = lockstep-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)
LIBRDKAFKA = $$(go list -f '{{.Dir}}' github.com/confluentinc/confluent-kafka-go/v2/kafka/librdkafka_vendor)

# confluent-kafka-go links librdkafka, which is C.
export CGO_ENABLED = 1
# An older Go fetches this one, even where it is set up to ignore go.mod.
export GOTOOLCHAIN = go$(word 2,$(shell grep '^go ' go.mod))

need = command -v $(1) >/dev/null || { echo "$(1) is not on PATH: install $(2)" >&2; exit 1; }

.PHONY: build install dist demo unit test test-long chaos soak bench lint clean toolchain

# Go's check of each pointer that the Kafka client hands to C takes a twentieth of
# our time. The tests' binary keeps it, and GODEBUG=cgocheck=1 brings it back.
build: toolchain
	go build -trimpath -ldflags '-s -w -X main.version=$(VERSION) -X runtime.godebugDefault=cgocheck=0' -o '$(BIN)/lockstep' ./cmd/lockstep

install: build
	install -d '$(PREFIX)/bin'
	install '$(BIN)/lockstep' '$(PREFIX)/bin/lockstep'

# An archive for this system, and its checksum.
dist:
	rm -rf '$(DIST)/$(RELEASE)'
	$(MAKE) --no-print-directory build BIN='$(DIST)/$(RELEASE)' VERSION='$(VERSION)'
	cp LICENSE NOTICE $(wildcard README.md CHANGELOG.md) '$(DIST)/$(RELEASE)'
	install -m 644 "$(LIBRDKAFKA)/LICENSES.txt" '$(DIST)/$(RELEASE)/LICENSES-librdkafka.txt'
	cd '$(DIST)' && tar -czf '$(RELEASE).tar.gz' '$(RELEASE)' && rm -r '$(RELEASE)'
	cd '$(DIST)' && $$(command -v sha256sum || echo shasum -a 256) '$(RELEASE).tar.gz' >'$(RELEASE).tar.gz.sha256'

# This and the tests first install the servers and programs that the machine lacks.
demo: toolchain
	@integration/setup.sh $@
	@go run ./integration/demo $(ARGS)

# The tests that need no server. integration/unit tells them by the names that they mention.
unit: toolchain
	go run ./integration/unit $(ARGS)

# -count=1, because Go's cache of results cannot see the binary that the tests
# build. Most tests mostly wait, so four run at once. The library's tests have
# the pipeline in their own process, and check it for races.
test: toolchain
	@integration/setup.sh $@
	go test -count=1 -timeout 20m -parallel 4 $(ARGS) ./...
	go test -count=1 -race -parallel 4 $(ARGS) ./integration/library

# Adds the tests that take minutes.
test-long: toolchain
	@integration/setup.sh $@
	go test -count=1 -timeout 3h -tags long -p 1 $(ARGS) ./...

# Seeded faults against a cluster: make chaos ARGS='-seed 7 -duration 10m'.
# It runs until -duration, -faults and -records are all reached, at -rate records a second.
chaos: toolchain
	go test -count=1 -timeout 0 -v -tags long ./integration/chaos -run '^TestChaos' -fsync -duration 5m -rate 25000 $(ARGS)

# Fails if memory, goroutines or connections grow: make soak ARGS='-duration 2h'.
soak: toolchain
	go test -count=1 -timeout 0 -v -tags long ./integration/chaos/soak -duration 30m $(ARGS)

bench: build
	@LOCKSTEP_TEST_BINARY='$(BIN)/lockstep' go run ./integration/bench $(ARGS)

lint: toolchain
	@$(call need,golangci-lint,the version that .ci/run names)
	golangci-lint run $(ARGS) ./...
	go vet -tags long ./...

clean:
	rm -rf bin dist

toolchain:
	@$(call need,go,Go from https://go.dev/dl)
	@$(call need,$(firstword $(shell go env CC 2>/dev/null) cc),the package build-essential (on macOS: xcode-select --install))
