package external

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/lease"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// A service is the plugin's end. Its exported methods are the calls, and they
// put their failures in the reply.
type service struct {
	open      registry.Factory
	objects   *os.File
	connected func() // the host has connected to go-plugin

	life context.Context // ends with the host
	end  context.CancelFunc

	mu       sync.Mutex
	strategy strategy.Strategy
	calls    map[uint64]pending
	segments map[uint64]served
}

type pending struct {
	ctx    context.Context
	cancel context.CancelFunc
}

type served struct {
	strategy.Segment
	closeObject func()
}

func newService(open registry.Factory, objects *os.File, connected func()) *service {
	s := &service{open: open, objects: objects, connected: connected, calls: make(map[uint64]pending), segments: make(map[uint64]served)}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

func (s *service) expect(call uint64) {
	if call != 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		ctx, cancel := context.WithCancel(s.life)
		s.calls[call] = pending{ctx, cancel}
	}
}

// run calls do with the context that Cancel ends.
func (s *service) run(call uint64, out *reply, do func(context.Context, strategy.Strategy) error) error {
	s.mu.Lock()
	p, expected := s.calls[call]
	opened := s.strategy
	s.mu.Unlock()
	if !expected || opened == nil {
		return errors.New("the call has no number, or comes before Open")
	}
	out.Status, out.Text = fault.Encode(do(p.ctx, opened))
	p.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, call)
	return nil
}

func (s *service) Cancel(in request, _ *reply) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, ok := s.calls[in.Segment]; ok {
		p.cancel()
	}
	return nil
}

func (s *service) Open(in request, out *reply) error {
	s.connected()
	s.mu.Lock() // so that close waits, and misses nothing
	defer s.mu.Unlock()
	opened, err := s.open(registry.Settings{Lease: in.Lease, AllowUIDs: in.AllowUIDs})
	if out.Status, out.Text = fault.Encode(err); err == nil {
		s.strategy, out.Address = opened, opened.Address()
	}
	return nil
}

func (s *service) Create(in request, out *reply) error {
	return s.acquire(in.Call, out, func(ctx context.Context, opened strategy.Strategy) (strategy.Segment, error) {
		return opened.Create(ctx, in.Size, in.Access)
	})
}

func (s *service) Import(in request, out *reply) error {
	return s.acquire(in.Call, out, func(ctx context.Context, opened strategy.Strategy) (strategy.Segment, error) {
		return opened.Import(ctx, in.Handle)
	})
}

// acquire sends the segment's object ahead of the reply.
func (s *service) acquire(call uint64, out *reply, get func(context.Context, strategy.Strategy) (strategy.Segment, error)) error {
	return s.run(call, out, func(ctx context.Context, opened strategy.Strategy) error {
		seg, err := get(ctx, opened)
		if err != nil {
			return err
		}
		closeObject, err := s.sendObjectOf(call, seg)
		if err != nil {
			_ = opened.Release(seg) // the host can act only on the first error
			return err
		}
		out.Size, out.Access = len(seg.Bytes()), seg.Access()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.segments[call] = served{seg, closeObject}
		return nil
	})
}

func (s *service) sendObjectOf(call uint64, seg strategy.Segment) (closeObject func(), err error) {
	backed, ok := seg.(strategy.Backed)
	if !ok {
		return nil, fault.New(errors.ErrUnsupported, "a segment of type %T cannot be mapped by the host: it must implement strategy.Backed", seg)
	}
	object, err := backed.Dup()
	if err != nil {
		return nil, err
	}
	return sendObject(s.objects, call, object)
}

func (s *service) Export(in request, out *reply) error {
	return s.run(in.Call, out, func(ctx context.Context, opened strategy.Strategy) (err error) {
		s.mu.Lock()
		seg := s.segments[in.Segment]
		s.mu.Unlock()
		out.Handle, err = opened.Export(ctx, seg.Segment, in.Address)
		return err
	})
}

func (s *service) Release(in request, out *reply) error {
	return s.run(in.Call, out, func(_ context.Context, opened strategy.Strategy) error {
		s.mu.Lock()
		seg, ok := s.segments[in.Segment]
		delete(s.segments, in.Segment)
		s.mu.Unlock()
		if !ok {
			return nil
		}
		seg.closeObject()
		return opened.Release(seg.Segment)
	})
}

// Pulse returns when a lease wants proof that the host is running.
func (s *service) Pulse(request, *reply) error {
	select {
	case lease.Pulse <- struct{}{}:
	case <-s.life.Done():
	}
	return nil
}

// close lets the strategy do its accounts. The host's mappings are its own.
func (s *service) close() {
	s.mu.Lock() // for good: the process is ending
	if s.strategy != nil {
		for _, seg := range s.segments {
			_ = s.strategy.Release(seg.Segment)
		}
		_ = s.strategy.Close()
	}
}
