package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/stage"
)

// A Sample is the state of a soak at one moment.
type Sample struct {
	Elapsed     time.Duration
	Messages    int64 // verified so far
	Bytes       int64 // verified so far
	Kills       int
	SharedBytes int64 // mapped now, as the OS reports it
	Descriptors int   // open now, in all eight processes
}

var soakCase = testCase{name: "soak", rules: "N3 N4 N5 S5"}

// Soak keeps four producers and four consumers under load for the given time,
// and kills them at random. It verifies every payload, and at the end that
// nothing was lost or leaked. One producer and one consumer are never killed,
// so that a slow leak has time to show.
//
// observe is given about twenty Samples along the way. Of opts, Soak uses Seed
// and Scale. Its errors are those of [Run].
func Soak(ctx context.Context, cfg config.Config, length time.Duration, opts Options, observe func(Sample)) (Finding, error) {
	if length <= 0 {
		return Finding{}, fault.Invalid("conformance: a soak cannot last %v", length)
	}
	r, err := newRun(ctx, cfg, Options{Seed: opts.Seed, Scale: opts.Scale})
	if err != nil {
		return Finding{}, err
	}
	start := time.Now()
	v, err := r.direct(ctx, length, func(ctx context.Context, director *actor.Process, b stage.Brief) (stage.Verdict, error) {
		verdict := soakOp.Go(director, soakBrief{b, length})
		for {
			sample, err := nextSampleOp.Call(ctx, director, actor.None{})
			if err != nil {
				return verdict.Wait(ctx)
			} else if observe != nil {
				observe(sample)
			}
		}
	})
	if ctx.Err() != nil {
		return Finding{}, ctx.Err()
	}
	return r.finding(soakCase, start, v, err), nil
}

// The rest of this file runs in the director.

type soakBrief struct {
	stage.Brief
	Length time.Duration
}

var samples = make(chan Sample, 64)

var soakOp = actor.Define("soak", func(ctx context.Context, b soakBrief) (stage.Verdict, error) {
	defer close(samples)
	return stage.Direct(ctx, b.Brief, func(s *stage.Stage) { (&soak{Stage: s}).run(b.Length) }), nil
})

var nextSampleOp = actor.Define("next sample", func(context.Context, actor.None) (Sample, error) {
	if sample, ok := <-samples; ok {
		return sample, nil
	}
	return Sample{}, errors.New("the soak is over")
})

type soak struct {
	*stage.Stage
	producers, consumers [4]worker
	past                 Sample // the work of consumers now dead, and the kills
}

// A worker's name is on its messages, and is where a consumer listens.
type worker struct {
	*stage.Player
	name string
}

func (s *soak) run(length time.Duration) {
	s.Config.MaxMemory = 32 << 20
	for i := range s.consumers {
		s.consumers[i] = s.hire("consumer", consumeOp)
		s.producers[i] = s.hire("producer", produceOp)
	}
	s.route()
	start := time.Now()
	for due := length / 20; time.Since(start) < length; {
		s.Elapse(time.Duration(s.Rand.Int64N(int64(200 * time.Millisecond))))
		s.killOne()
		if time.Since(start) >= due && due < length {
			s.sample(start)
			due += length / 20
		}
	}
	for _, p := range s.producers {
		s.awaitDelivery(p, stage.Must(p.Player, knockOffOp, actor.None{}))
	}
	s.sample(start)
	for _, c := range s.consumers {
		if stage.Must(c.Player, knockOffOp, actor.None{}).Messages == 0 && c == s.consumers[0] {
			s.Fail("messages to flow", "none reached the consumer that was never killed")
		}
	}
}

func (s *soak) hire(role string, job actor.Op[shift, actor.None]) worker {
	w := worker{s.StartNode(role), role + "-" + rand.Text()}
	stage.Must(w.Player, job, shift{w.name, s.Rand.Uint64()})
	return w
}

// route connects every producer to every consumer, and each consumer but the
// last to the next, to which it forwards.
func (s *soak) route() {
	var names []string
	for i, c := range s.consumers {
		if names = append(names, c.name); i > 0 {
			stage.Must(s.consumers[i-1].Player, routeOp, []string{c.name})
		}
	}
	for _, p := range s.producers {
		stage.Must(p.Player, routeOp, names)
	}
}

func (s *soak) killOne() {
	slot, role, job := &s.producers[1+s.Rand.IntN(3)], "producer", produceOp
	if s.Rand.IntN(2) == 0 {
		slot, role, job = &s.consumers[1+s.Rand.IntN(3)], "consumer", consumeOp
	}
	last := stage.Must(slot.Player, tallyOp, actor.None{})
	slot.Kill()
	s.past.Kills++
	s.past.Messages += last.Messages
	s.past.Bytes += last.Bytes
	s.awaitDelivery(*slot, last)
	*slot = s.hire(role, job)
	s.route()
}

// awaitDelivery waits until the consumers have all that from is known to have
// sent. The time limit is on a standstill, since a busy machine can take long
// over a full queue.
func (s *soak) awaitDelivery(from worker, t tally) {
	for _, c := range s.consumers {
		for got, sent := int64(0), t.Sent[c.name]; got < sent && !c.Doomed(); {
			s.Eventually("every message whose Send succeeded to arrive", func() error {
				before := got
				if got = stage.Must(c.Player, tallyOp, actor.None{}).Received[from.name]; got == before {
					return fmt.Errorf("%d of %d did", got, sent)
				}
				return nil
			})
		}
	}
}

func (s *soak) sample(start time.Time) {
	sample := s.past
	seen := make(map[string]bool)
	for _, w := range append(s.producers[:], s.consumers[:]...) {
		t := stage.Must(w.Player, tallyOp, actor.None{})
		sample.Messages += t.Messages
		sample.Bytes += t.Bytes
		holdings, err := probe.Inspect(w.PID())
		s.Measured(err)
		sample.Descriptors += len(holdings.Descriptors)
		for _, m := range holdings.Mappings {
			if m.Object == "" || !seen[m.Object] {
				sample.SharedBytes += m.Size
			}
			seen[m.Object] = true
		}
	}
	sample.Elapsed = time.Since(start)
	samples <- sample
}
