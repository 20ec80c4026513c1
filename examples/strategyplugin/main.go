// Strategyplugin is the platform's own strategy with a quota and an audit log,
// served as a plugin. Build it, and name it in a configuration:
//
//	strategy = "quota"
//
//	[plugins.quota]
//	command = ["./strategyplugin", "-quota-mib", "512", "-log", "audit.log"]
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategies/external"
	"github.com/handoff/handoff/strategy"
)

func main() {
	limit := flag.Int("quota-mib", 8192, "the most `MiB` that one host may have created and not released")
	path := flag.String("log", os.DevNull, "append the audit log to `FILE`")
	flag.Parse()
	external.Serve(func(s registry.Settings) (strategy.Strategy, error) {
		log, err := os.OpenFile(*path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		inner, err := registry.Open(config.Config{Lease: s.Lease, AllowUIDs: s.AllowUIDs})
		return &quota{
			Strategy: inner, log: slog.New(slog.NewTextHandler(log, nil)).With("host", os.Getppid()),
			left: *limit << 20, charged: make(map[strategy.Segment]int),
		}, err
	})
}

// A quota passes the inner strategy's segments through as they are, so they are
// still strategy.Backed.
type quota struct {
	strategy.Strategy
	log *slog.Logger

	mu      sync.Mutex
	left    int
	charged map[strategy.Segment]int
}

func (q *quota) Create(ctx context.Context, size int, access strategy.Access) (seg strategy.Segment, err error) {
	defer func() { q.log.Info("create", "bytes", size, "error", err) }()
	if err := q.charge(size); err != nil {
		return nil, err
	}
	seg, err = q.Strategy.Create(ctx, size, access)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil {
		q.left += size
	} else {
		q.charged[seg] = size
	}
	return seg, err
}

func (q *quota) charge(size int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if size > q.left {
		return fmt.Errorf("quota: %w: only %d bytes are left; release segments, or raise -quota-mib", strategy.ErrNoSpace, q.left)
	}
	q.left -= size
	return nil
}

func (q *quota) Export(ctx context.Context, seg strategy.Segment, to strategy.Address) (strategy.Handle, error) {
	h, err := q.Strategy.Export(ctx, seg, to)
	q.log.Info("export", "to", to, "error", err) // never the handle, which is a claim to the memory
	return h, err
}

func (q *quota) Release(seg strategy.Segment) error {
	q.log.Info("release", "bytes", len(seg.Bytes()))
	q.mu.Lock()
	q.left += q.charged[seg]
	delete(q.charged, seg)
	q.mu.Unlock()
	return q.Strategy.Release(seg)
}
