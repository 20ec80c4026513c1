package conformance_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

func TestMain(m *testing.M) {
	for _, f := range append(flaws, scribbler) {
		registry.Register(f.name, f.open)
	}
	conformance.ServeIfChild()
	os.Exit(m.Run())
}

func using(name string) config.Config { return config.Config{Strategy: []string{name}} }

func runOne(t *testing.T, name, testCase string, scale float64) conformance.Finding {
	t.Helper()
	findings, err := conformance.Run(t.Context(), using(name), conformance.Options{Run: regexp.MustCompile("^" + testCase + "$"), Scale: scale})
	if err != nil || len(findings) != 1 {
		t.Fatalf("Run = %v, %v", findings, err)
	}
	return findings[0]
}

func TestEveryFlawIsCaught(t *testing.T) {
	testenv.NeedProbes(t)
	var flawsAtOnce testenv.Group // most of the time goes in waiting
	defer flawsAtOnce.Wait()
	for _, f := range flaws {
		flawsAtOnce.Run(t, f.name, func(t *testing.T) {
			impatient := 0.1
			if runtime.GOOS == "windows" {
				impatient = 0.2
			}
			got := runOne(t, f.name, f.caughtBy, impatient)
			if got.Outcome != conformance.Fail || !regexp.MustCompile("(?s)"+f.evidence).MatchString(got.String()) {
				t.Errorf("want a failure that matches %q, got\n%s", f.evidence, got)
			}
			if f.passes != "" {
				if got := runOne(t, f.name, f.passes, 0); got.Outcome != conformance.Pass {
					t.Errorf("the flaw is not as narrow as meant:\n%s", got)
				}
			}
		})
	}
}

func TestRunRefuses(t *testing.T) {
	elsewhere := "win_mapping"
	if runtime.GOOS == "windows" {
		elsewhere = "file_descriptor"
	}
	for name, c := range map[string]struct {
		cfg  config.Config
		opts conformance.Options
		want error
	}{
		"another OS's strategy": {using(elsewhere), conformance.Options{}, errors.ErrUnsupported},
		"an unknown strategy":   {using("carrier_pigeon"), conformance.Options{}, strategy.ErrInvalid},
		"no case":               {config.Config{}, conformance.Options{Run: regexp.MustCompile("nothing")}, strategy.ErrInvalid},
		"a negative scale":      {config.Config{}, conformance.Options{Scale: -1}, strategy.ErrInvalid},
	} {
		if findings, err := conformance.Run(t.Context(), c.cfg, c.opts); !errors.Is(err, c.want) || findings != nil {
			t.Errorf("%s: got %v, %v; want %v", name, findings, err, c.want)
		}
	}
}

func TestCancelledRunCleansUp(t *testing.T) {
	dir := testenv.TempDir(t)
	cfg := using("file_system")
	cfg.Strategies = map[string]map[string]any{"File-System": {"Dir": dir}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	findings, err := conformance.Run(ctx, cfg, conformance.Options{
		Run: regexp.MustCompile("stop|pause"),
		Progress: func(_ conformance.Finding, done, _ int) {
			if done == 3 {
				cancel()
			}
		},
	})
	if !errors.Is(err, context.Canceled) || len(findings) != 3 {
		t.Errorf("got %d findings and %v; want 3 and the context's error", len(findings), err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// scribbler writes to its segments long after they were created.
var scribbler = flaw{name: "scribbler", base: platformDefault, spoil: func(_ strategy.Strategy, h *hooks) {
	h.after(func(seg segment, created bool) segment {
		if data := seg.Bytes(); created && len(data) >= 1<<20 {
			go func() {
				for range time.Tick(time.Millisecond) {
					if pattern.Guard(func() error { return scribble(data) }) != nil {
						return
					}
				}
			}()
		}
		return seg
	})
}}

//go:norace
func scribble(data []byte) error {
	for at := 0; at < len(data); at += 4096 {
		data[at]++
	}
	return nil
}

func TestSoak(t *testing.T) {
	testenv.NeedProbes(t)
	var last conformance.Sample
	f, err := conformance.Soak(t.Context(), config.Config{}, time.Second, conformance.Options{}, func(s conformance.Sample) { last = s })
	if err != nil || f.Outcome != conformance.Pass {
		t.Fatal(f, err)
	}
	if last.Messages == 0 || last.Kills == 0 || last.SharedBytes == 0 || last.Descriptors == 0 {
		t.Errorf("the last sample is %+v", last)
	}

	f, err = conformance.Soak(t.Context(), using(scribbler.name), time.Minute, conformance.Options{}, nil)
	if err != nil || f.Outcome != conformance.Fail || !regexp.MustCompile("payload (arrived )?changed").MatchString(f.Found) {
		t.Errorf("a strategy that changes payloads got %v, %v", f, err)
	}
}
