package link

import (
	"context"
	"time"

	"github.com/handoff/handoff/internal/spin"
)

// A gate is where callers wait for one kind of event: first spinning, then
// perhaps napping, and then asleep. They nap and sleep in turn, so that one bell
// serves them all and nothing is allocated.
type gate struct {
	spinner spin.Spinner
	turn    chan struct{}
	bell    chan struct{}
	over    <-chan struct{}          // once closed, every try succeeds
	nap     func(time.Duration) bool // nil if the event cannot end a nap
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

// An attempt is one look for the event.
type attempt uint8

const (
	glance      attempt = iota
	lingering           // it may watch for about a microsecond
	beforeNap           // it must ask for the nap to be ended before it looks
	beforeSleep         // it must ask for the bell to be rung before it looks
)

// first returns the kind of attempt to make before wait.
func (g *gate) first() attempt {
	if g.spinner.Eager() {
		return lingering
	}
	return glance
}

// wait follows an attempt that failed. It calls try until it succeeds or ctx ends.
func (g *gate) wait(ctx context.Context, try func(attempt) bool) error {
	var ok bool
	g.spinner.Until(func(linger bool) bool {
		if linger {
			ok = try(lingering)
		} else {
			ok = try(glance)
		}
		return ok || ctx.Err() != nil
	})
	if ok {
		return nil
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	nap := func(limit time.Duration) bool { return try(beforeNap) || g.nap(limit) && try(glance) }
	if g.nap != nil && ctx.Err() == nil && g.spinner.Nap(nap) {
		return nil
	}
	for !try(beforeSleep) {
		select {
		case <-g.bell:
		case <-g.over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
