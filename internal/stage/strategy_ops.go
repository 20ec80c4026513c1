package stage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

// This file runs in players.

var (
	ownStrategy strategy.Strategy
	segments    table[strategy.Segment]
)

// A sighting is a segment as its holder sees it.
type sighting struct {
	ID, Len int
	Addr    uintptr
	Access  strategy.Access
}

func sight(seg strategy.Segment, err error) (sighting, error) {
	if err != nil {
		return sighting{}, err
	}
	return sighting{segments.add(seg), len(seg.Bytes()), addressOf(seg.Bytes()), seg.Access()}, nil
}

type (
	creation struct {
		Size   int
		Access strategy.Access
	}
	export struct {
		ID      int
		To      strategy.Address
		Timeout time.Duration
	}
	content struct {
		ID, Size int
		Seed     uint64
	}
)

var (
	openOp = actor.Define("Open", func(context.Context, actor.None) (strategy.Address, error) {
		s, err := registry.Open(ownConfig)
		if err != nil {
			return "", err
		}
		ownStrategy = s
		return s.Address(), nil
	})
	createOp = actor.Define("Create", func(ctx context.Context, in creation) (sighting, error) {
		return sight(ownStrategy.Create(ctx, in.Size, in.Access))
	})
	exportOp = actor.Define("Export", func(ctx context.Context, in export) (strategy.Handle, error) {
		ctx, cancel := within(ctx, in.Timeout)
		defer cancel()
		return ownStrategy.Export(ctx, segments.get(in.ID), in.To)
	})
	importOp = actor.Define("Import", func(ctx context.Context, h []byte) (sighting, error) { // JSON would mend a string
		return sight(ownStrategy.Import(ctx, strategy.Handle(h)))
	})
	releaseOp = actor.Define("Release", func(_ context.Context, id int) (actor.None, error) {
		return actor.None{}, ownStrategy.Release(segments.take(id))
	})
	closeOp = actor.Define("Close", func(context.Context, actor.None) (actor.None, error) {
		return actor.None{}, ownStrategy.Close()
	})
	fillOp = actor.Define("writing", func(_ context.Context, in content) (actor.None, error) {
		return actor.None{}, pattern.Fill(segments.get(in.ID).Bytes(), in.Seed)
	})
	checkOp = actor.Define("reading", func(_ context.Context, in content) (actor.None, error) {
		return actor.None{}, in.check(segments.get(in.ID).Bytes())
	})
)

func (c content) check(data []byte) error {
	if len(data) != c.Size {
		return fmt.Errorf("it has %d bytes instead of %d", len(data), c.Size)
	}
	return pattern.Check(data, c.Seed)
}

// within adds a timeout, unless that is 0.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

func finishStrategy() (err error) {
	if ownStrategy == nil {
		return nil
	}
	for _, seg := range segments.takeAll() {
		err = errors.Join(err, ownStrategy.Release(seg))
	}
	return errors.Join(err, ownStrategy.Close())
}

// rehearse uses the strategy once. What fails here fails again in the case.
func rehearse(ctx context.Context) {
	s, err := registry.Open(ownConfig)
	if err != nil {
		return
	}
	defer s.Close()
	if seg, err := s.Create(ctx, 1, strategy.ReadOnly); err == nil {
		h, _ := s.Export(ctx, seg, s.Address())
		if imported, err := s.Import(ctx, h); err == nil {
			_ = s.Release(imported)
		}
		_ = s.Release(seg)
	}
}

// A Solo is a check that runs inside a player, for rules that need no second
// process or cannot wait for a director.
type Solo struct {
	*T
	Strategy strategy.Strategy // the player's own
}

// Open opens a further instance, which the check must close.
func (s Solo) Open() strategy.Strategy {
	other, err := registry.Open(ownConfig)
	s.OK("Open", err)
	return other
}

// Create creates a segment, which the check must release.
func (s Solo) Create(size int, access strategy.Access) strategy.Segment {
	seg, err := s.Strategy.Create(s.Ctx, size, access)
	s.OK("Create", err)
	return seg
}

// Hand exports seg to an instance in this process, and imports it there.
func (s Solo) Hand(seg strategy.Segment, to strategy.Strategy) strategy.Segment {
	h, err := s.Strategy.Export(s.Ctx, seg, to.Address())
	s.OK("Export", err)
	imported, err := to.Import(s.Ctx, h)
	s.OK("Import", err)
	return imported
}

// Release releases segments of the player's own instance.
func (s Solo) Release(segs ...strategy.Segment) {
	for _, seg := range segs {
		s.OK("Release", s.Strategy.Release(seg))
	}
}

// A Part is a Solo that players can be asked to play.
type Part struct{ op actor.Op[Brief, Verdict] }

// NewPart must be called during package initialization.
func NewPart(name string, check func(Solo)) Part {
	return Part{actor.Define(name, func(ctx context.Context, b Brief) (Verdict, error) {
		return Judge(func() { check(Solo{NewT(ctx, b.Scale, b.Seed), ownStrategy}) }), nil
	})}
}

// Begin starts the part in p. The result waits for its verdict, which is a pass
// if p is struck dead first.
func (part Part) Begin(t *T, p *Player) (wait func()) {
	result := Go(p, part.op, Brief{Seed: t.Rand.Uint64(), Scale: t.Scale})
	return func() {
		verdict, _ := result()
		t.Conclude(verdict)
	}
}

// Alone is the script in which one player plays the part.
func (part Part) Alone(s *Stage) { part.Begin(s.T, s.Start("process"))() }
