package conformance

import (
	"errors"
	"fmt"
	"time"

	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// The cases of S4.

func receiverCloses(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	seg.Export(receiver)
	receiver.Close()
	refused(s, seg, receiver)
	seg.Release()
	s.AllFreed()
}

// refused waits until exports to a closed or dead player fail. A helper of that
// player may take a moment to notice.
func refused(s *stage.Stage, seg stage.Segment, gone *stage.Player) {
	var err error
	s.Eventually("Export to "+gone.String()+" to fail, since it is gone", func() error {
		if _, err = seg.TryExport(gone.Address); err == nil {
			return errors.New("it still succeeds")
		}
		return nil
	})
	s.Want("Export to "+gone.String(), err, strategy.ErrPeerGone)
}

// withLeases tries ever longer leases until attempt returns nil. A busy machine
// can only make things late, so one punctual attempt is proof.
func withLeases(s *stage.Stage, expected string, attempt func(exporter, receiver *stage.Player, lease time.Duration) error) {
	var err error
	exporter := s.Start("exporter")
	s.Config.Lease = max(s.Scaled(300*time.Millisecond), 100*time.Millisecond)
	for range 4 {
		if err = attempt(exporter, s.Start("receiver"), s.Config.Lease); err == nil {
			return
		}
		s.Config.Lease *= 2
	}
	s.Fail(expected, err)
}

func leaseEnds(s *stage.Stage) {
	const expected = "an unclaimed handle to last between one and two leases"
	withLeases(s, expected, func(exporter, receiver *stage.Player, lease time.Duration) error {
		kept := exporter.Create(1, strategy.ReadOnly)
		seg := exporter.Create(stage.Ample, strategy.ReadOnly)
		start := time.Now()
		claimed, unclaimed := kept.Export(receiver), seg.Export(receiver)
		seg.Release()
		s.Elapse(lease*2/3 - time.Since(start))
		imported, err := receiver.TryImport(claimed)
		if age := time.Since(start); err != nil && age < lease {
			s.Fail(expected, fmt.Sprintf("after %v of a lease of %v: %v", age, lease, err))
		}
		s.AllFreed()
		switch age := time.Since(start); {
		case !s.Watching():
			s.Elapse(2*lease - age)
		case age < lease:
			s.Fail(expected, fmt.Sprintf("its memory was freed after %v of a lease of %v", age, lease))
		case age > 2*lease+lease/8:
			return fmt.Errorf("its memory was freed after %v, with a lease of %v", age, lease)
		}
		if err != nil {
			return err
		}
		_, err = receiver.TryImport(unclaimed)
		s.Want("Import after the lease", err, strategy.ErrGone)
		kept.Release()
		imported.Hand(exporter) // the lease does not apply to what was claimed
		return nil
	})
}

func pauseKeepsLease(s *stage.Stage) {
	const expected = "a handle to outlast a pause of its receiver"
	withLeases(s, expected, func(exporter, receiver *stage.Player, lease time.Duration) error {
		seg := exporter.Create(stage.Ample, strategy.ReadOnly)
		start := time.Now()
		ticket := seg.Export(receiver)
		receiver.Stop()
		ran := time.Since(start)
		seg.Release()
		s.Elapse(lease * 5 / 2)
		s.Start("sweeper").Finish()
		start = time.Now()
		receiver.Continue()
		s.Elapse(lease / 8) // time enough for overdue timers to do their harm
		imported, err := receiver.TryImport(ticket)
		if ran += time.Since(start); err != nil && ran < lease/2 {
			s.Fail(expected, fmt.Sprintf("after it had run for %v of a lease of %v: %v", ran, lease, err))
		} else if err == nil {
			imported.Verify()
		}
		return err
	})
}
