package main

import (
	"context"
	"errors"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/localsock"
)

// A transfer is a run of messages with buffers and no meta, and then one with
// the meta endMark and the length in decimal. The receiver answers once: with
// doneMark when it has written everything, or with failMark and its reason.
const (
	endMark  = "end "
	doneMark = "ok"
	failMark = "fail "
)

// Chunks stay in the processor's cache, and the budget fits the smallest
// /dev/shm in common use.
const (
	chunkSize      = 256 << 10
	transferBudget = 16 << 20
)

// openTransfer returns a Node for a transfer under name, and its chunk size.
func openTransfer(g *globalFlags, name string) (*handoff.Node, int, error) {
	cfg, err := g.load()
	if err != nil {
		return nil, 0, err
	}
	if _, err := localsock.Endpoint(name); errors.Is(err, handoff.ErrInvalid) {
		return nil, 0, usageError{err}
	}
	cfg.MaxMemory = min(cfg.MaxMemory, transferBudget)
	node, err := handoff.Open(cfg)
	if errors.Is(err, handoff.ErrInvalid) {
		err = usageError{err}
	}
	return node, int(min(cfg.MaxMemory, chunkSize)), err
}

// background runs do, which may be stuck in a read or write that nothing can
// interrupt. The end of the process then ends it.
func background(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

func await(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
