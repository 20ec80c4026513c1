package conformance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/internal/tree"
	"github.com/handoff/handoff/registry"
)

const (
	seedEnv  = "HANDOFF_SEED"
	scaleEnv = "HANDOFF_TIME_SCALE"

	watchdog = 2 * time.Minute // of a case, before scaling
	lanes    = 4               // cases at a time; many only wait
)

// A run is one strategy's way through the suite.
type run struct {
	cfg   config.Config
	seed  uint64
	scale float64
	cases []testCase
}

func newRun(ctx context.Context, cfg config.Config, opts Options) (r *run, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("conformance: %w", err)
		}
	}()
	r = &run{seed: opts.Seed, scale: opts.Scale}
	if r.cfg, err = cfg.Resolve(); err != nil {
		return nil, err
	}
	r.cfg.Strategy = r.cfg.Strategy[:1]
	if err := errors.Join(registry.Check(r.cfg), r.fillDefaults()); err != nil {
		return nil, err
	}
	r.cases = slices.DeleteFunc(allCases(), func(c testCase) bool { return opts.Run != nil && !opts.Run.MatchString(c.name) })
	if len(r.cases) == 0 {
		return nil, fault.Invalid("no case matches %q", opts.Run)
	}
	v, err := r.direct(ctx, 0, auditionOp.Call)
	switch {
	case errors.Is(err, actor.ErrNotServed):
		return nil, fmt.Errorf("call conformance.ServeIfChild at the start of main or TestMain: %w", err)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil && v.Expected != "":
		return nil, fmt.Errorf("expected %s, but found: %s", v.Expected, v.Found)
	}
	return r, err
}

func (r *run) fillDefaults() (err error) {
	if text := os.Getenv(seedEnv); r.seed == 0 && text != "" {
		if r.seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fault.Invalid("$%s is %q, not a whole number", seedEnv, text)
		}
	}
	r.seed = max(r.seed, 1)
	if text := os.Getenv(scaleEnv); r.scale == 0 && text != "" {
		if r.scale, err = strconv.ParseFloat(text, 64); err != nil {
			return fault.Invalid("$%s is %q, not a number", scaleEnv, text)
		}
	} else if r.scale == 0 {
		r.scale = 1
		if runtime.GOOS == "windows" {
			r.scale *= 3
		}
		if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			r.scale *= 3
		}
	}
	if r.scale <= 0 || r.scale > 1000 || math.IsNaN(r.scale) {
		return fault.Invalid("the time scale is %v; it must be above 0 and at most 1,000", r.scale)
	}
	return nil
}

func (r *run) each(visit func(testCase)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, lanes)
	for _, c := range r.cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			visit(c)
		})
	}
	running.Wait()
}

func (r *run) stage(ctx context.Context, c testCase) Finding {
	start := time.Now()
	v, err := r.direct(ctx, 0, func(ctx context.Context, director *actor.Process, b stage.Brief) (stage.Verdict, error) {
		return caseOp.Call(ctx, director, assignment{b, c.name})
	})
	return r.finding(c, start, v, err)
}

func (r *run) finding(c testCase, start time.Time, v stage.Verdict, err error) Finding {
	f := Finding{Strategy: r.cfg.Strategy[0], Case: c.name, Rules: c.rules, Outcome: Pass, Seed: r.seed, Elapsed: time.Since(start)}
	switch {
	case v.Expected != "":
		f.Outcome, f.Expected, f.Found = Fail, v.Expected, v.Found
	case err != nil:
		f.Outcome, f.Expected, f.Found = Fail, "the case to be staged and cleaned up", err.Error()
	case v.Skipped != "":
		f.Outcome, f.Found = Skip, v.Skipped
	}
	return f
}

// direct gives work a director and a scratch directory, and removes both. The
// watchdog allows for work that is meant to take a given length of time.
func (r *run) direct(ctx context.Context, length time.Duration, work func(context.Context, *actor.Process, stage.Brief) (stage.Verdict, error)) (v stage.Verdict, err error) {
	if ctx.Err() != nil {
		return v, ctx.Err()
	}
	text, err := r.cfg.MarshalTOML()
	if err != nil {
		return v, err
	}
	b := stage.Brief{Config: string(text), Seed: r.seed, Scale: r.scale}
	b.Watchdog = length + time.Duration(r.scale*float64(watchdog))
	ctx, cancel := context.WithTimeout(ctx, b.Watchdog+time.Minute) // in case the director itself hangs
	defer cancel()
	director, err := actor.Start(ctx)
	if err != nil {
		return v, err
	}
	b.Dir, err = stage.NewScratch(r.cfg)
	if err != nil {
		director.Close()
		return v, fmt.Errorf("make a scratch directory: %w", err)
	}
	v, err = work(ctx, director, b)
	director.Close()
	return v, errors.Join(err, tree.Remove(b.Dir))
}

type assignment struct {
	stage.Brief
	Case string
}

var caseOp = actor.Define("case", func(ctx context.Context, a assignment) (stage.Verdict, error) {
	cases := allCases()
	return stage.Direct(ctx, a.Brief, cases[slices.IndexFunc(cases, func(c testCase) bool { return c.name == a.Case })].script), nil
})

// auditionOp returns the error of Open, which no case could get past.
var auditionOp = actor.Define("audition", func(ctx context.Context, b stage.Brief) (stage.Verdict, error) {
	var refusal error
	v := stage.Direct(ctx, b, func(s *stage.Stage) {
		refusal = s.Spawn("process").TryOpen()
		s.Skip("leaks are for the cases to find")
	})
	return v, refusal
})
