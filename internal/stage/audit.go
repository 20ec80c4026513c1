package stage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/probe"
)

// Ample is a size of segment whose memory is watched. It is odd, since on
// Windows memory is recognized by its size.
const Ample = 1<<20 + 77<<12 + 5

func (s *Stage) watch(p *Player, addr uintptr, size int) {
	if size >= Ample {
		if err := s.memory.Watch(p.PID(), addr); !p.Doomed() {
			s.Measured(err)
		}
	}
}

// Unfreed describes the watched memory that the OS does not have back.
func (s *Stage) Unfreed() []string {
	remaining, err := s.memory.Remaining()
	s.Measured(err)
	return remaining
}

// Watching reports whether Unfreed can be relied on.
func (s *Stage) Watching() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unmeasured == nil
}

// AllFreed waits until all watched memory has returned to the OS.
func (s *Stage) AllFreed() {
	s.Eventually("the memory to return to the OS once nobody holds it", func() error { return listed(s.Unfreed()) })
}

// Helpers returns the processes that players have started.
func (s *Stage) Helpers() []probe.Process {
	all, err := probe.Descendants()
	s.Measured(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(all, func(found probe.Process) bool {
		return slices.ContainsFunc(s.players, func(p *Player) bool { return p.PID() == found.PID && !Over(p.process.Exited()) })
	})
}

// Audit has the survivors release and close everything. They stay alive, so
// that what they still hold can be seen.
func (s *Stage) Audit() {
	for _, p := range s.Players() {
		p.Finish()
	}
	s.Eventually("nothing to remain once all is released and closed", func() error {
		left := s.Unfreed()
		for _, p := range s.Players() {
			left = append(left, p.Beyond(p.pristine)...)
		}
		for _, path := range s.Names() {
			left = append(left, "the name "+path)
		}
		for _, helper := range s.Helpers() {
			left = append(left, "the helper "+helper.String())
		}
		return listed(left)
	})
}

// A Census is what a player has at one moment.
type Census struct {
	probe.Holdings
	Goroutines map[string]string
}

// Census measures p.
func (p *Player) Census() Census {
	goroutines := Must(p, actor.Goroutines, actor.None{})
	for id, stack := range goroutines {
		// Signal handling, once started, is the runtime's for good.
		if strings.Contains(stack, "actor.ServeIfChild") || strings.Contains(stack, "os/signal.loop") || strings.Contains(stack, "runtime.ensureSigM") {
			delete(goroutines, id)
		}
	}
	holdings, err := probe.Inspect(p.PID())
	p.stage.Measured(err)
	return Census{holdings, goroutines}
}

// Beyond describes what p has now and had not at an earlier census.
func (p *Player) Beyond(earlier Census) []string {
	now := p.Census()
	extra := now.Beyond(earlier.Holdings)
	for id, stack := range now.Goroutines {
		if earlier.Goroutines[id] == "" {
			extra = append(extra, stack)
		}
	}
	for i := range extra {
		extra[i] = "in " + p.String() + ", " + extra[i]
	}
	return extra
}

// Growth reports whether p has more of anything than at an earlier census.
func (p *Player) Growth(earlier Census) error {
	now := p.Census()
	if len(now.Descriptors) > len(earlier.Descriptors) || len(now.Mappings) > len(earlier.Mappings) || len(now.Goroutines) > len(earlier.Goroutines) {
		return listed(p.Beyond(earlier))
	}
	return nil
}

func listed(items []string) error {
	const most = 12
	if len(items) == 0 {
		return nil
	} else if len(items) > most {
		items = append(items[:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return errors.New(strings.Join(items, "\n"))
}
