// Package stage is the machinery under the conformance suite.
//
// A case is a script. It runs in a director, a process of its own that never
// calls the strategy. The director starts players, which do, and then measures
// them from outside. Everything that the case starts is a descendant of the
// director and every name that it makes is in one scratch directory, so the
// verdict owes nothing to the rest of the machine, and clean-up is complete.
package stage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/tree"
)

// A Brief is what a director needs to know.
type Brief struct {
	Config   string // TOML that names one strategy
	Dir      string // the scratch directory
	Seed     uint64
	Scale    float64
	Watchdog time.Duration
}

// A Stage is the director's view of a case.
type Stage struct {
	*T

	// Config and Dir are what the next player is started with. The lease is so
	// long that no memory returns by its expiry.
	Config config.Config
	Dir    string

	scratch string
	memory  probe.Watcher

	mu         sync.Mutex
	players    []*Player
	cleanups   []func()
	unmeasured error // why a leak could have gone unseen
}

// Direct runs script, audits what is left, and cleans up. It must have this
// process to itself.
func Direct(ctx context.Context, b Brief, script func(*Stage)) Verdict {
	ctx, cancel := context.WithTimeoutCause(ctx, b.Watchdog, fmt.Errorf("the watchdog fired after %v", b.Watchdog))
	defer cancel()
	s := &Stage{T: NewT(ctx, b.Scale, b.Seed), Dir: b.Dir, scratch: b.Dir}
	defer s.clear()
	return Judge(func() {
		var err error
		s.Config, err = config.Parse([]byte(b.Config))
		s.OK("reading the configuration", err)
		s.Config.Lease, s.Config.AllowUIDs = time.Hour, nil
		s.Measured(probe.Adopt())
		script(s)
		s.Audit()
		if s.unmeasured != nil {
			s.Skip(fmt.Sprintf("it behaved correctly, but leaks could not be measured: %v", s.unmeasured))
		}
	})
}

// Measured reports whether a probe worked. If it is unsupported here the case
// goes on, and ends as skipped at best.
func (s *Stage) Measured(err error) bool {
	if errors.Is(err, errors.ErrUnsupported) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unmeasured = err
		return false
	}
	s.OK("measuring a process", err)
	return true
}

// Need skips the case if err says that the machine cannot stage it.
func (s *Stage) Need(what string, err error) {
	if err != nil {
		s.Skip(fmt.Sprintf("needs %s: %v", what, err))
	}
}

// Cleanup has undo called when all processes are gone.
func (s *Stage) Cleanup(undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, undo)
}

// Players returns the players that have not been struck dead.
func (s *Stage) Players() (alive []*Player) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.players {
		if !p.Doomed() {
			alive = append(alive, p)
		}
	}
	return alive
}

func (s *Stage) clear() {
	var killing sync.WaitGroup
	for _, p := range s.players {
		killing.Go(p.process.Kill)
	}
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		left, _ := probe.Descendants()
		if len(left) == 0 {
			break
		}
		for _, p := range left {
			_ = probe.Kill(p.PID)
		}
	}
	killing.Wait()
	probe.Reap()
	s.memory.Close()
	for _, undo := range s.cleanups {
		undo()
	}
	_ = tree.Remove(s.scratch) // in case the parent is dead; otherwise it reports a failure
}
