# demo, test, conform, bench, vet and dist need only Go. CONTRIBUTING.md has the rest.

PYTHON ?= python3
PLATFORMS := linux/amd64 windows/amd64 linux/arm64 darwin/arm64 freebsd/amd64
FUZZTIME ?= 1m
LAST_API := testdata/v1/api.export

.PHONY: demo conform test test-race test-windows test-python fuzz vet lint lint-python api bench bench-peers chart dist

# FILE goes through the environment, so that neither make nor the shell reads it.
demo: export DEMO_FILE := $(value FILE)
demo:
	@go run ./examples/quickstart $${DEMO_FILE:+"$$DEMO_FILE"}
unexport FILE

conform:
	go run ./cmd/handoff conform

# Results depend on the machine and on child processes, so none is cached.
test:
	go test -count=1 ./...

test-race:
	go test -count=1 -race -short ./...

# The strategies' own tests are the suite, so the command runs only a part of it.
test-windows: export GOOS := windows
test-windows: export GOARCH := amd64
test-windows:
	go test -count=1 -short -exec "'$$PWD/scripts/wine'" ./...
	go run -exec "'$$PWD/scripts/wine'" ./cmd/handoff conform --run '^S[27]/'

test-python:
	cd python && $(PYTHON) -m pytest -q
	PYTHON=$(PYTHON) PYTHONPATH=python/src go run ./examples/python

fuzz:
	@go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[$$1] } /^ok/ { for (n in names) print $$2, n; delete names }' | \
	while read -r package name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$package" || exit; done

# Where no test shares the compiled packages, they need no optimizing.
vet:
	@for platform in $(PLATFORMS); do \
		echo "go vet $$platform"; \
		case $$platform in linux/amd64 | windows/*) quick= ;; *) quick='all=-N -l -dwarf=false' ;; esac; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet $${quick:+"-gcflags=$$quick"} ./... || exit; \
	done
	cd bench && go vet ./...

lint:
	golangci-lint run
	GOOS=windows golangci-lint run
	cd bench && golangci-lint run

lint-python:
	ruff check
	ruff format --check
	cd python && mypy src ../examples/python
	cd python && MYPYPATH=src mypy --no-site-packages --ignore-missing-imports ../bench/peers

api:
	@broken=$$(apidiff -m -incompatible $(LAST_API) $$(go list -m) 2>/dev/null) && [ -z "$$broken" ] || \
		{ echo "The public API is not compatible with $(LAST_API):"; echo "$$broken"; exit 1; }

bench:
	go run ./cmd/handoff bench

bench-peers:
	cd bench && PYTHON=$(PYTHON) go run .

chart:
	cd bench && go run ./chart <results.json >../docs/round-trip.svg

dist:
	@for platform in $(PLATFORMS) darwin/amd64; do \
		echo "dist/$${platform%/*}-$${platform#*/}"; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build -trimpath -ldflags=-s -o "dist/$${platform%/*}-$${platform#*/}/" ./cmd/handoff || exit; \
	done
