package instance

import (
	"context"
	"errors"
	"sync"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/strategy"
)

// A segment's Ref stays open while any Export uses it. Otherwise a concurrent
// Release could free a descriptor number for reuse, and Export would send some
// other file.
type segment[R Ref] struct {
	owner  *instance[R]
	memory Memory[R]

	mu       sync.Mutex
	released bool
	pins     int // one for the holder, and one for each Export in progress
}

var errReleased = fault.New(strategy.ErrClosed, "the segment is released")

func newSegment[R Ref](owner *instance[R], m Memory[R]) *segment[R] {
	return &segment[R]{owner: owner, memory: m, pins: 1}
}

func (s *segment[R]) Access() strategy.Access { return s.memory.Access }

func (s *segment[R]) Bytes() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return nil
	}
	return s.memory.Bytes
}

func (s *segment[R]) Dup() (uintptr, error) {
	return call(context.Background(), s.owner, func(context.Context) (uintptr, error) {
		if err := s.pin(); err != nil {
			return 0, err
		}
		defer s.unpin() //nolint:errcheck // as in Export
		return s.memory.Ref.Dup()
	})
}

func (s *segment[R]) pin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.released {
		return errReleased
	}
	s.pins++
	return nil
}

func (s *segment[R]) unpin() error {
	s.mu.Lock()
	s.pins--
	last := s.pins == 0
	s.mu.Unlock()
	if !last {
		return nil
	}
	return s.memory.Ref.Close()
}

func (s *segment[R]) release() error {
	s.mu.Lock()
	again := s.released
	s.released = true
	s.mu.Unlock()
	if again {
		return errReleased
	}
	return errors.Join(mapping.Unmap(s.memory.Bytes), s.unpin())
}
