// Package conformance certifies a strategy against rules S1 to S11, and the
// Nodes on top of it against N3 to N5.
//
// It runs the strategy in copies of the current executable, kills those in
// every way and at every stage, and asks the OS what is left. To certify a
// registered strategy:
//
//	func TestMain(m *testing.M) {
//		conformance.ServeIfChild()
//		os.Exit(m.Run())
//	}
//
//	func TestConformance(t *testing.T) {
//		conformance.Test(t, config.Config{Strategy: []string{"my_strategy"}})
//	}
//
// docs/conformance.md describes the cases and how leaks are measured.
package conformance

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
)

// ServeIfChild must be the first thing that main or TestMain calls, after
// strategies are registered. In a process that the suite started it never
// returns. In any other it does nothing.
func ServeIfChild() { actor.ServeIfChild() }

// Options adjust a run. The zero value gives the defaults.
type Options struct {
	// Run selects cases by name. The default is all.
	Run *regexp.Regexp

	// Seed decides the random choices. The default is $HANDOFF_SEED, or else 1.
	Seed uint64

	// Scale multiplies every time limit. The default is $HANDOFF_TIME_SCALE, or
	// else 1, times 3 on Windows and times 3 under the race detector.
	Scale float64

	// Progress, if set, is told of each finding, one at a time.
	Progress func(f Finding, done, total int)
}

// An Outcome is how a case ended.
type Outcome string

// The outcomes.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	Skip Outcome = "skip" // the machine cannot stage or measure the case
)

// A Finding is the result of one case for one strategy.
type Finding struct {
	Strategy string
	Case     string
	Rules    string // such as "S2 S5"
	Outcome  Outcome
	Expected string // of a failure
	Found    string // what happened instead, or the reason for a skip
	Seed     uint64
	Elapsed  time.Duration
}

func (f Finding) String() string {
	heading := fmt.Sprintf("%s: %s: %s (rules: %s)", f.Outcome, f.Strategy, f.Case, f.Rules)
	switch f.Outcome {
	case Fail:
		return fmt.Sprintf("%s\n  expected: %s\n  found:    %s", heading, f.Expected, strings.ReplaceAll(f.Found, "\n", "\n            "))
	case Skip:
		return heading + ": " + f.Found
	default:
		return heading
	}
}

// Run runs the cases on the first strategy that cfg names, and returns their
// findings in a fixed order. A failed case is a finding, not an error.
//
// The error matches [errors.ErrUnsupported] if the strategy cannot run here,
// and [strategy.ErrInvalid] if cfg is wrong or no case is selected. If ctx ends,
// Run cleans up and returns the findings so far with the context's error.
func Run(ctx context.Context, cfg config.Config, opts Options) ([]Finding, error) {
	r, err := newRun(ctx, cfg, opts)
	if err != nil {
		return nil, err
	}
	var (
		mu   sync.Mutex
		done = make(map[string]Finding)
	)
	r.each(func(c testCase) {
		f := r.stage(ctx, c)
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		if done[c.name] = f; opts.Progress != nil {
			opts.Progress(f, len(done), len(r.cases))
		}
	})
	var findings []Finding
	for _, c := range r.cases {
		if f, ok := done[c.name]; ok {
			findings = append(findings, f)
		}
	}
	return findings, ctx.Err()
}
