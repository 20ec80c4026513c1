// Package bench measures handoff beside floors and peers.
//
// A machine's speed swings from one moment to the next. So the contenders for a
// kind of work take turns in short rounds, and a comparison is the median of the
// ratios within rounds. Between its turns a contender sleeps.
package bench

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"time"
)

// A Runner is a contender's processes.
type Runner interface {
	// Round does the work n times, checking payloads, and returns how long it took.
	Round(ctx context.Context, n int) (time.Duration, error)
	Close()
}

// A Contender is one way to do some work.
type Contender struct {
	Name  string
	Size  int // of the payload, if that is part of its name
	Start func(context.Context) (Runner, error)
}

// ErrMissing is the error of a Start that cannot work on this machine.
var ErrMissing = errors.New("missing")

// A Target bounds the time of one contender as a multiple of another's. Both
// are given by their labels. If To is "", the bound is in nanoseconds.
type Target struct {
	Of, To string
	AtMost float64
}

// A Work is a set of contenders that take turns.
type Work struct {
	Name       string
	Streams    bool // so that a rate in bytes means something
	Contenders []Contender
	Targets    []Target
}

// Options adjust a run.
type Options struct {
	Run      *regexp.Regexp // selects works by name
	Rounds   int
	Progress func(work string)
}

// roundTime is long against a wake-up, and short against the machine's moods.
const roundTime = 15 * time.Millisecond

// Run measures works, and then the idle connections.
func Run(ctx context.Context, suite Suite, works []Work, opts Options) (Report, error) {
	r := Report{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPUs: runtime.NumCPU(), Strategy: suite.Config.Strategy[0], Rounds: opts.Rounds}
	for _, w := range works {
		if opts.Run.MatchString(w.Name) {
			opts.Progress(w.Name)
			if err := r.measure(ctx, w, opts.Rounds); err != nil {
				return r, fmt.Errorf("%s: %w", w.Name, err)
			}
		}
	}
	if !opts.Run.MatchString(idleWork) {
		return r, nil
	}
	opts.Progress(idleWork)
	return r, r.measureIdle(ctx, suite)
}

// An entrant is a contender that has started.
type entrant struct {
	Runner
	figure *Figure
	n      int
	times  []float64 // in nanoseconds, by round
}

func (r *Report) measure(ctx context.Context, w Work, rounds int) error {
	figures, entrants := make([]Figure, len(w.Contenders)), []*entrant{}
	for i, c := range w.Contenders {
		figures[i] = Figure{Work: w.Name, Name: c.Name, Size: c.Size}
		runner, err := c.Start(ctx)
		if errors.Is(err, ErrMissing) {
			figures[i].Missing = err.Error()
			continue
		}
		e := &entrant{Runner: runner, figure: &figures[i]}
		if err == nil {
			defer runner.Close()
			err = e.calibrate(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", figures[i].label(), err)
		}
		entrants = append(entrants, e)
	}
	times := make(map[string][]float64)
	for range rounds {
		for _, e := range entrants {
			took, err := e.Round(ctx, e.n)
			if err != nil {
				return fmt.Errorf("%s: %w", e.figure.label(), err)
			}
			e.times = append(e.times, float64(took)/float64(e.n))
		}
	}
	for _, e := range entrants {
		times[e.figure.label()] = e.times
		if e.figure.Nanoseconds = median(e.times); w.Streams {
			e.figure.BytesPerSecond = 1e9 * float64(e.figure.Size) / e.figure.Nanoseconds
		}
	}
	r.Figures = append(r.Figures, figures...)
	for _, t := range w.Targets {
		r.compare(w.Name, t, times[t.Of], times[t.To])
	}
	return nil
}

// calibrate also warms up. A round has enough operations to fill any pipeline,
// unless that would take very long.
func (e *entrant) calibrate(ctx context.Context) error {
	for e.n = 1; ; e.n *= 2 {
		quickest := time.Hour
		for range 2 {
			took, err := e.Round(ctx, e.n)
			if quickest = min(quickest, took); err != nil {
				return err
			}
		}
		if quickest >= roundTime*2/3 && e.n >= 32 || quickest >= 5*roundTime {
			return nil
		}
	}
}

func (r *Report) compare(work string, t Target, of, to []float64) {
	if of == nil || to == nil && t.To != "" {
		return // the Figure says what is missing
	}
	ratios := slices.Clone(of)
	for i := range to {
		ratios[i] /= to[i]
	}
	r.judge(work, t, median(ratios))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
