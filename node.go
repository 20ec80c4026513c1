package handoff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/ledger"
	"github.com/handoff/handoff/internal/link"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/registry"
)

// A Node is a pool of shared memory, and the connections over which it is lent.
type Node struct {
	opts link.Options
	cfg  config.Config

	life     context.Context // ends at Close
	end      context.CancelCauseFunc
	setups   sync.RWMutex // read-locked while a listener or connection is made
	shutdown sync.Once

	mu    sync.Mutex
	parts map[io.Closer]struct{} // the open listeners and connections
}

// Open returns a Node. The zero Config gives the defaults; [config.Load] also
// consults the environment.
//
// With HANDOFF_DEBUG=1, the Node reports on stderr where each Buffer that is still
// held came from, at Close and when an Alloc gives up waiting.
func Open(cfg config.Config) (*Node, error) {
	cfg, err := cfg.Resolve()
	if err != nil {
		return nil, fmt.Errorf("handoff: %w", err)
	}
	s, err := registry.Open(cfg)
	if err != nil {
		return nil, fmt.Errorf("handoff: %w", err)
	}
	cfg.Strategy, cfg.AllowUIDs = []string{s.Name()}, slices.Clone(cfg.AllowUIDs)
	n := &Node{
		opts:  link.Options{Strategy: s, Ledger: ledger.New(s, cfg.MaxMemory), Spin: cfg.Spin, Features: wire.Rings},
		cfg:   cfg,
		parts: make(map[io.Closer]struct{}),
	}
	if debug, _ := strconv.ParseBool(os.Getenv("HANDOFF_DEBUG")); debug {
		n.opts.Ledger.StartTracing()
	}
	n.life, n.end = context.WithCancelCause(context.Background())
	return n, nil
}

// Config returns the configuration in effect, with the strategy that was chosen.
// A child process that is opened with it can connect to this Node. The caller
// must not change its slices or maps.
func (n *Node) Config() config.Config { return n.cfg }

// Alloc returns a Buffer of exactly size bytes, 64-byte aligned and not zeroed.
// The caller must release it.
//
// When max_memory is used up, Alloc waits for releases; if ctx ends first, the
// error matches both [ErrNoSpace] and the context's. A size above max_memory, or
// one that the OS has no room for, is ErrNoSpace at once.
func (n *Node) Alloc(ctx context.Context, size int) (Buffer, error) {
	view, err := n.opts.Ledger.Alloc(ctx, size)
	if err != nil {
		if errors.Is(err, ErrNoSpace) && ctx.Err() != nil {
			n.reportUnreleased("when Alloc gave up")
		}
		return Buffer{}, fmt.Errorf("handoff: alloc %s: %w", units.Size(size), err)
	}
	view.Trace()
	return Buffer{view}, nil
}

func (n *Node) reportUnreleased(when string) {
	if text := n.opts.Ledger.Unreleased(); text != "" {
		fmt.Fprintf(os.Stderr, "handoff: Buffers not released %s:\n%s", when, text)
	}
}

// Stats describes a Node's memory, in bytes.
type Stats struct {
	// Strategy is the name of the strategy in use.
	Strategy string

	// SlabBytes is the shared memory that counts against max_memory.
	SlabBytes int64

	// InUseBytes is in Buffers from Alloc that are still held, here or by peers.
	InUseBytes int64

	// LentBytes is on loan to peers, counted once for each Send.
	LentBytes int64

	// BorrowedBytes is in received Buffers that have not yet gone back.
	BorrowedBytes int64

	// RetiredBytes is the total of the slabs taken out of use so far because a
	// connection ended while it had a part of them on loan.
	RetiredBytes int64
}

// Stats returns the current figures.
func (n *Node) Stats() Stats {
	s := n.opts.Ledger.Stats()
	return Stats{n.opts.Strategy.Name(), s.Slabs, s.InUse, s.Lent, s.Borrowed, s.Retired}
}

// Close closes the Node with its listeners and connections. Buffers that are
// still held stay valid until they are released. A second Close returns nil.
func (n *Node) Close() (err error) {
	n.shutdown.Do(func() {
		n.end(ledger.ErrClosed) // all connections start to close, side by side
		n.setups.Lock()
		n.mu.Lock()
		parts := slices.Collect(maps.Keys(n.parts))
		n.mu.Unlock()
		n.setups.Unlock()
		for _, part := range parts {
			err = errors.Join(err, part.Close())
		}
		n.reportUnreleased("at Close")
		n.opts.Ledger.Close()
		if closeErr := n.opts.Strategy.Close(); closeErr != nil {
			err = errors.Join(err, fmt.Errorf("handoff: %w", closeErr))
		}
	})
	return err
}

// addPart calls open unless the Node is closed, and has Close close the result.
func addPart[P io.Closer](n *Node, open func() (P, error)) (part P, err error) {
	n.setups.RLock()
	defer n.setups.RUnlock()
	if n.life.Err() != nil {
		return part, ledger.ErrClosed
	}
	if part, err = open(); err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.parts[part] = struct{}{}
	}
	return part, err
}

func (n *Node) removePart(part io.Closer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.parts, part)
}
