package link

import (
	"context"
	"time"

	"github.com/handoff/handoff/internal/spin"
)

// A gate is where callers wait for one kind of event: first spinning, and then
// asleep. They sleep in turn, so that one bell serves them all and nothing is
// allocated.
type gate struct {
	spinner spin.Spinner
	turn    chan struct{}
	bell    chan struct{}
	over    <-chan struct{} // once closed, every try succeeds
}

func (g *gate) init(limit time.Duration, over <-chan struct{}) {
	g.spinner.Limit, g.over = limit, over
	g.turn, g.bell = make(chan struct{}, 1), make(chan struct{}, 1)
}

// ring makes the sleeper, if there is one, try again.
func (g *gate) ring() {
	select {
	case g.bell <- struct{}{}:
	default:
	}
}

// wait calls try until it succeeds or ctx ends. When the argument of try is
// true, it must ask for the bell to be rung before it looks.
func (g *gate) wait(ctx context.Context, try func(beforeSleep bool) bool) error {
	ok := try(false)
	if !ok {
		g.spinner.Until(func() bool {
			ok = try(false)
			return ok || ctx.Err() != nil
		})
	}
	if ok {
		return nil
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !try(true) {
		select {
		case <-g.bell:
		case <-g.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
