package conformance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/internal/tree"
	"github.com/handoff/handoff/strategy"
)

// The cases of S10.

var endedContext = stage.NewPart("calling with a context that has ended", func(s stage.Solo) {
	self := s.Strategy
	seg := s.Create(1, strategy.ReadOnly)
	h, err := self.Export(s.Ctx, seg, self.Address())
	s.OK("Export", err)
	cancelled, cancel := context.WithCancel(s.Ctx)
	cancel()
	expired, cancel := context.WithDeadline(s.Ctx, time.Unix(0, 0))
	defer cancel()
	for _, ctx := range slices.Repeat([]context.Context{cancelled, expired}, 10) { // a select may choose either way
		for size := range 2 {
			_, err = self.Create(ctx, size, strategy.ReadOnly)
			s.Want("Create", err, ctx.Err())
		}
		_, err = self.Export(ctx, seg, self.Address())
		s.Want("Export", err, ctx.Err())
		_, err = self.Import(ctx, h)
		s.Want("Import", err, ctx.Err())
	}
	imported, err := self.Import(s.Ctx, h)
	s.OK("Import after cancelled ones", err)
	s.Release(imported, seg)
})

// cancelledCreate takes the best of three, since a busy machine delays timers.
var cancelledCreate = stage.NewPart("cancelling a large Create", func(s stage.Solo) {
	timed := func(timeout time.Duration) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(s.Ctx, timeout)
		defer cancel()
		start := time.Now()
		seg, err := s.Strategy.Create(ctx, 1<<30, strategy.ReadOnly)
		took := time.Since(start)
		if errors.Is(err, strategy.ErrNoSpace) {
			s.Skip("needs 1 GiB of room: " + err.Error())
		} else if err == nil {
			s.Release(seg)
		} else {
			s.Want("Create, if it fails,", err, context.DeadlineExceeded)
		}
		return took, err
	}
	for range 3 {
		// Ending early, it may outlast its context by a chunk. Otherwise it had little to do.
		if took, err := timed(2 * time.Millisecond); err != nil || took < s.Scaled(50*time.Millisecond) {
			usable(s)
			return
		}
	}
	s.Fail("Create of 1 GiB to stop when its context ends", "it carried on to the end, three times")
})

func stoppedReceiver(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	receiver.Stop()
	if _, err := seg.BeginExport(receiver.Address, 20*time.Millisecond)(); err != nil {
		s.Want("Export to a stopped process, if it fails,", err, context.DeadlineExceeded)
	}
	patient := seg.BeginExport(receiver.Address, 0)
	seg.Hand(exporter) // the instance is usable meanwhile
	receiver.Continue()
	ticket, err := patient()
	s.OK("Export to a process that has continued", err)
	receiver.Import(ticket)

	receiver.Stop()
	interrupted := seg.BeginExport(receiver.Address, 0)
	seg.Hand(exporter)
	exporter.Close()
	if _, err := interrupted(); err != nil {
		s.Want("Export during Close, if it fails,", err, strategy.ErrClosed)
	}
	receiver.Continue()
}

// churn passes tagged segments to another instance, so that descriptor numbers
// and addresses are reused all the time.
func churn(s stage.Solo, to strategy.Strategy, more func() bool) {
	for more() {
		tag := s.Rand.Uint64()
		seg := s.Create(1+s.Rand.IntN(20000), accesses[tag%2])
		s.OK("writing a tag", pattern.Fill(seg.Bytes(), tag))
		h, err := s.Strategy.Export(s.Ctx, seg, to.Address())
		s.OK("Export", err)
		s.Release(seg)
		imported, err := to.Import(s.Ctx, h)
		s.OK("Import", err)
		s.OK("finding the tag", pattern.Check(imported.Bytes(), tag))
		s.OK("Release", to.Release(imported))
	}
}

type lane = func(t *stage.T, done <-chan struct{})

var taggedChurn = stage.NewPart("churning from many goroutines", func(s stage.Solo) {
	other := s.Open()
	defer other.Close()
	between := func(from, to strategy.Strategy) lane {
		return func(t *stage.T, _ <-chan struct{}) {
			rounds := 60
			churn(stage.Solo{T: t, Strategy: from}, to, func() bool { rounds--; return rounds >= 0 })
		}
	}
	s.Parallel(slices.Repeat([]lane{between(s.Strategy, other), between(other, s.Strategy)}, 4)...)
})

var closeDuringCalls = stage.NewPart("closing during calls", func(s stage.Solo) {
	for range 10 {
		closing := s.Open()
		working := make(chan struct{}, 1)
		caller := func(t *stage.T, _ <-chan struct{}) {
			var err error
			for err == nil {
				err = selfExchange(t, closing)
				select {
				case working <- struct{}{}:
				default:
				}
			}
			t.Want("a call during Close", err, strategy.ErrClosed, strategy.ErrPeerGone, strategy.ErrGone)
		}
		s.Parallel(caller, caller, caller, func(t *stage.T, done <-chan struct{}) {
			for range 1 + t.Rand.IntN(6) {
				select {
				case <-working:
				case <-done:
				}
			}
			t.OK("Close", closing.Close())
		})
	}
})

func selfExchange(t *stage.T, s strategy.Strategy) error {
	seg, err := s.Create(t.Ctx, 1+t.Rand.IntN(1<<20), strategy.ReadOnly)
	if err != nil {
		return err
	}
	defer func() { t.OK("Release", s.Release(seg)) }()
	h, err := s.Export(t.Ctx, seg, s.Address())
	if err != nil {
		return err
	}
	imported, err := s.Import(t.Ctx, h)
	if err == nil {
		t.OK("Release", s.Release(imported))
	}
	return err
}

var namesLimit = regexp.MustCompile(`(?i)limit|too many open files`)

func noDescriptors(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	for _, starved := range []*stage.Player{receiver, exporter} {
		for free := range 3 { // each number makes a different call fail
			starved.LeaveDescriptors(free)
			_, createErr := starved.TryCreate(1, strategy.ReadOnly)
			starved.LeaveDescriptors(free)
			ticket, err := seg.TryExport(receiver.Address)
			if err == nil {
				_, err = receiver.TryImport(ticket)
			}
			for _, err := range []error{createErr, err} {
				if err == nil {
					continue
				}
				s.Want("a call while "+starved.String()+" has no descriptors, if it fails,", err, strategy.ErrNoSpace)
				if !namesLimit.MatchString(err.Error()) {
					s.Fail("the error to name the limit", err)
				}
			}
			starved.FreeDescriptors()
			seg.Hand(receiver).Release()
		}
	}
}

func readOnlyShm(s *stage.Stage) {
	p := s.Spawn("process", stage.OwnMounts)
	p.Mount(1<<20, true)
	worksOrNamesDirectory(s, p)
}

func worksOrNamesDirectory(s *stage.Stage, p *stage.Player) {
	err := p.TryOpen()
	var seg stage.Segment
	if err == nil {
		seg, err = p.TryCreate(stage.Ample, strategy.ReadOnly)
	}
	if err != nil {
		namesDirectory(s, err)
		return
	}
	seg.Write()
	seg.Hand(p)
}

// oddDirectories also has each process killed, since a clean-up by shell would
// run whatever is in the name.
func oddDirectories(s *stage.Stage) {
	scratch := s.Dir
	s.OK("entering the scratch directory", os.Chdir(scratch)) // where such a command would act
	defer func() { _ = os.Chdir(filepath.Dir(scratch)) }()
	names := []string{strings.Repeat("long", 50), "a b'c $(mkdir x) é", "-r"}
	if runtime.GOOS != "windows" {
		names = append(names, "\"*\\\n`mkdir x`")
	}
	for _, name := range names {
		s.Dir = filepath.Join(scratch, name)
		s.OK("making a directory", os.Mkdir(s.Dir, 0o700))
		p := s.Spawn("process")
		worksOrNamesDirectory(s, p)
		p.Kill()
		s.Audit()
		s.OK("removing the directory", tree.Remove(s.Dir))
	}
	s.Dir = scratch
	if _, err := os.Stat(filepath.Join(scratch, "x")); err == nil {
		s.Fail("a directory's name to stay text", "a command in it was run")
	}
}
