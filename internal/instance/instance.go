// Package instance holds the part of a strategy that does not depend on the
// mechanism: argument checks, the life of a segment, and a Close that
// interrupts and outwaits the calls in progress.
package instance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/units"
	"github.com/handoff/handoff/strategy"
)

// DefaultLease is how long an unclaimed handle lasts unless configured.
const DefaultLease = time.Minute

// A Ref is the kernel reference through which memory is exported.
type Ref interface {
	io.Closer
	Dup() (uintptr, error) // as in strategy.Backed
}

// Memory is a mapping and its reference.
type Memory[R Ref] struct {
	Bytes  []byte
	Access strategy.Access
	Ref    R
}

// A Driver is the mechanism of a strategy. Sizes and access modes reach it
// checked; addresses and handles do not. Close is called once, with no other
// call in progress, and only a Ref's Close can follow it.
type Driver[R Ref] interface {
	Address() strategy.Address
	Create(ctx context.Context, size int, access strategy.Access) (Memory[R], error)
	// Export must not touch m.Bytes, which a concurrent Release may unmap.
	Export(ctx context.Context, m Memory[R], to strategy.Address) (strategy.Handle, error)
	Import(ctx context.Context, h strategy.Handle) (Memory[R], error)
	Close() error
}

type instance[R Ref] struct {
	name   string
	driver Driver[R]

	life     context.Context // ends at Close
	end      context.CancelFunc
	calls    sync.RWMutex // read-locked by each call
	shutdown sync.Once
}

var errClosed = fault.New(strategy.ErrClosed, "the strategy is closed")

// New returns the strategy that driver drives.
func New[R Ref](name string, driver Driver[R]) strategy.Strategy {
	in := &instance[R]{name: name, driver: driver}
	in.life, in.end = context.WithCancel(context.Background())
	return in
}

func (in *instance[R]) Name() string              { return in.name }
func (in *instance[R]) Address() strategy.Address { return in.driver.Address() }

func (in *instance[R]) Create(ctx context.Context, size int, access strategy.Access) (strategy.Segment, error) {
	m, err := call(ctx, in, func(ctx context.Context) (Memory[R], error) {
		if size < 0 {
			return Memory[R]{}, fault.Invalid("the size is negative")
		}
		if access > strategy.ReadWrite {
			return Memory[R]{}, fault.Invalid("access %d is neither ReadOnly nor ReadWrite", access)
		}
		return in.driver.Create(ctx, size, access)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: create %s: %w", in.name, units.Size(size), err)
	}
	return newSegment(in, m), nil
}

func (in *instance[R]) Export(ctx context.Context, seg strategy.Segment, to strategy.Address) (strategy.Handle, error) {
	h, err := call(ctx, in, func(ctx context.Context) (strategy.Handle, error) {
		s, err := in.own(seg)
		if err != nil {
			return "", err
		}
		if err := s.pin(); err != nil {
			return "", err
		}
		defer s.unpin() //nolint:errcheck // only a Release that has returned already could care
		return in.driver.Export(ctx, s.memory, to)
	})
	if err != nil {
		return "", fmt.Errorf("%s: export: %w", in.name, err)
	}
	return h, nil
}

func (in *instance[R]) Import(ctx context.Context, h strategy.Handle) (strategy.Segment, error) {
	m, err := call(ctx, in, func(ctx context.Context) (Memory[R], error) { return in.driver.Import(ctx, h) })
	if err != nil {
		return nil, fmt.Errorf("%s: import: %w", in.name, err)
	}
	return newSegment(in, m), nil
}

func (in *instance[R]) Release(seg strategy.Segment) error {
	s, err := in.own(seg)
	if err == nil {
		err = s.release()
	}
	if err != nil {
		return fmt.Errorf("%s: release: %w", in.name, err)
	}
	return nil
}

func (in *instance[R]) Close() (err error) {
	in.shutdown.Do(func() {
		in.end()
		in.calls.Lock()
		defer in.calls.Unlock()
		if err = in.driver.Close(); err != nil {
			err = fmt.Errorf("%s: close: %w", in.name, err)
		}
	})
	return err
}

func (in *instance[R]) own(seg strategy.Segment) (*segment[R], error) {
	s, ok := seg.(*segment[R])
	if !ok || s.owner != in {
		return nil, fault.Invalid("the segment does not belong to this instance")
	}
	return s, nil
}

// call runs do with a context that Close ends too.
func call[R Ref, T any](ctx context.Context, in *instance[R], do func(context.Context) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	in.calls.RLock()
	defer in.calls.RUnlock()
	if in.life.Err() != nil {
		return result, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(in.life, cancel)()
	result, err = do(ctx)
	if err != nil && in.life.Err() != nil {
		err = errClosed
	}
	return result, err
}

// ForeignHandle is a driver's error for a handle that it cannot have issued.
func ForeignHandle(h strategy.Handle) error {
	return fault.Invalid("the handle %.120q is malformed, or addressed to another instance", h)
}

// ForeignAddress is a driver's error for an address that it cannot parse.
func ForeignAddress(to strategy.Address) error {
	if to == strategy.Anyone {
		return fault.New(errors.ErrUnsupported, "only a name-based strategy, such as file_system, exports to Anyone")
	}
	return fault.Invalid("the address %.120q is malformed, or belongs to another strategy", to)
}
