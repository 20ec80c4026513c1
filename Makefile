# Everything but lint, test-windows and test-python needs only Go.

GOLANGCI_LINT ?= golangci-lint
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 freebsd/amd64 windows/amd64

.PHONY: demo conform test test-race test-windows vet lint

# FILE goes through the environment, so that neither make nor the shell reads it.
demo: export DEMO_FILE := $(value FILE)
demo:
	@go run ./examples/quickstart $${DEMO_FILE:+"$$DEMO_FILE"}
unexport FILE

conform:
	go run ./cmd/handoff conform

test:
	go test ./...

test-race:
	go test -race -short ./...

# The strategies' own tests are the suite, so the command runs only a part of it.
test-windows: export GOOS := windows
test-windows: export GOARCH := amd64
test-windows:
	trap 'scripts/wine --stop' EXIT; \
	go test -short -exec "'$$PWD/scripts/wine'" ./... && \
	go run -exec "'$$PWD/scripts/wine'" ./cmd/handoff conform --run '^S[1-7]/|storm'

vet:
	@for platform in $(PLATFORMS); do \
		echo "go vet $$platform"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet ./... || exit; \
	done

lint:
	$(GOLANGCI_LINT) run
	GOOS=windows $(GOLANGCI_LINT) run
