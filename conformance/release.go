package conformance

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/internal/tree"
	"github.com/handoff/handoff/strategy"
)

// The cases of S5 and S6 in which nobody dies.

func releaseOrder(s *stage.Stage) {
	exporter, forwarder, receiver := s.Start("exporter"), s.Start("forwarder"), s.Start("receiver")
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		seg := exporter.Create(stage.Ample, strategy.ReadOnly)
		middle := seg.Hand(forwarder)
		held := []stage.Segment{seg, middle, middle.Hand(receiver)}
		for _, i := range order {
			held[i].Verify()
			held[i].Release()
		}
		s.AllFreed()
	}
}

// steadyState finds what piles up while an instance is open, even if Close
// would clear it away.
func steadyState(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	exchange := func() {
		for size := range 20 {
			seg := exporter.Create(size, strategy.ReadOnly)
			imported := seg.Hand(receiver)
			seg.Release()
			imported.Hand(exporter).Release()
			imported.Release()
		}
	}
	exchange()
	exporterHad, receiverHad, names, helpers := exporter.Census(), receiver.Census(), len(s.Names()), len(s.Helpers())
	exchange()
	s.Eventually("20 more exchanges to leave no more behind than the first 20", func() error {
		if now := s.Names(); len(now) > names {
			return fmt.Errorf("%d names instead of %d, such as %s", len(now), names, now[len(now)-1])
		} else if now := s.Helpers(); len(now) > helpers {
			return fmt.Errorf("%d helpers instead of %d: %v", len(now), helpers, now)
		}
		return errors.Join(exporter.Growth(exporterHad), receiver.Growth(receiverHad))
	})
}

func pidNamespaces(s *stage.Stage) {
	first := s.Start("first process with PID 1", stage.OwnPIDs)
	seg := first.Create(stage.Ample, strategy.ReadOnly)
	unclaimed := seg.Export(first)
	second := s.Start("second process with PID 1", stage.OwnPIDs)
	if first.Address == second.Address {
		s.Fail("two instances to have different addresses", first.Address)
	}
	other := second.Create(stage.Ample, strategy.ReadOnly)
	s.Start("sweeper").Finish()
	first.Import(unclaimed).Hand(second)
	other.Hand(first)
}

// A strategy need not reach across network namespaces, but must say if it does
// not, and must leave the other side alone.
func networkNamespaces(s *stage.Stage) {
	outside := s.Start("exporter")
	seg := outside.Create(stage.Ample, strategy.ReadOnly)
	unclaimed := seg.Export(outside)
	inside := s.Start("receiver", stage.OwnNetwork)
	if ticket, err := seg.TryExport(inside.Address); err != nil {
		s.Want("Export to another network namespace, if it fails,", err, strategy.ErrPeerGone)
	} else {
		inside.Import(ticket).Hand(outside)
	}
	outside.Import(unclaimed)
}

// namesDeleted does what systemd's RemoveIPC or a cleaner of /tmp does.
func namesDeleted(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	imported, unclaimed := seg.Hand(receiver), seg.Export(receiver)
	for _, path := range s.Names() {
		s.OK("deleting "+path, tree.Remove(path))
	}
	seg.Write()
	imported.Verify()
	if _, err := seg.TryExport(receiver.Address); err != nil {
		s.Want("Export, if it fails,", err, strategy.ErrGone, strategy.ErrPeerGone)
	}
	if late, err := receiver.TryImport(unclaimed); err != nil {
		s.Want("Import, if it fails,", err, strategy.ErrGone, strategy.ErrPeerGone)
	} else {
		late.Verify()
	}
}

func closeKeepsMappings(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	imported := seg.Hand(receiver)
	exporter.Close()
	receiver.Close()
	s.Start("sweeper")
	seg.Verify()
	seg.Write()
	seg.Release()
	imported.Verify()
	imported.Release()
}

var garbageCollection = stage.NewPart("keeping only the bytes", func(s stage.Solo) {
	// Once the Segments are dropped nothing can release them, so this process
	// has to end rather than be audited.
	created, imported := func() ([]byte, []byte) {
		other := s.Open()
		defer other.Close()
		seg := s.Create(stage.Ample, strategy.ReadOnly)
		return seg.Bytes(), s.Hand(seg, other).Bytes()
	}()
	s.OK("Close", s.Strategy.Close())
	for range 5 {
		collect()
		s.OK("writing after a collection", pattern.Fill(created, 1))
		s.OK("reading after a collection", pattern.Check(imported, 1))
	}
})

func bytesOutliveSegments(s *stage.Stage) {
	p := s.Start("process")
	garbageCollection.Begin(s.T, p)()
	p.Exit()
}

// collect returns once a collection's finalizers and clean-ups have had a turn.
func collect() {
	finalized, cleaned := make(chan struct{}), make(chan struct{})
	runtime.SetFinalizer(new([32]byte), func(*[32]byte) { close(finalized) })
	runtime.AddCleanup(new([32]byte), func(c chan struct{}) { close(c) }, cleaned)
	runtime.GC()
	<-finalized
	<-cleaned
}

var secondCalls = stage.NewPart("calling after Release and Close", func(s stage.Solo) {
	self := s.Strategy
	released, held := s.Create(1, strategy.ReadOnly), s.Create(1, strategy.ReadOnly)
	imported := s.Hand(released, self)
	s.Release(released, imported)
	successor := s.Create(1, strategy.ReadOnly) // which may get the same address and descriptor
	s.Want("a second Release", self.Release(released), strategy.ErrClosed)
	s.Want("a second Release of an import", self.Release(imported), strategy.ErrClosed)
	_, err := self.Export(s.Ctx, released, self.Address())
	s.Want("Export after Release", err, strategy.ErrClosed)
	s.OK("writing to a later segment", pattern.Fill(successor.Bytes(), 1))
	s.Release(s.Hand(successor, self), successor)

	h, err := self.Export(s.Ctx, held, self.Address())
	s.OK("Export", err)
	s.OK("Close", self.Close())
	s.OK("a second Close", self.Close())
	_, err = self.Create(s.Ctx, 1, strategy.ReadOnly)
	s.Want("Create after Close", err, strategy.ErrClosed)
	_, err = self.Export(s.Ctx, held, self.Address())
	s.Want("Export after Close", err, strategy.ErrClosed)
	_, err = self.Import(s.Ctx, h)
	s.Want("Import after Close", err, strategy.ErrClosed)
	s.Release(held)
	s.Want("a second Release after Close", self.Release(held), strategy.ErrClosed)
})

type homemadeSegment struct{ data []byte }

func (h *homemadeSegment) Bytes() []byte         { return h.data }
func (*homemadeSegment) Access() strategy.Access { return strategy.ReadOnly }

var foreignSegments = stage.NewPart("passing segments to the wrong instance", func(s stage.Solo) {
	other := s.Open()
	defer other.Close()
	seg := s.Create(1, strategy.ReadOnly)
	for _, foreign := range []strategy.Segment{seg, &homemadeSegment{seg.Bytes()}, nil} {
		_, err := other.Export(s.Ctx, foreign, s.Strategy.Address())
		s.Want(fmt.Sprintf("Export of a foreign %T", foreign), err, strategy.ErrInvalid)
		s.Want(fmt.Sprintf("Release of a foreign %T", foreign), other.Release(foreign), strategy.ErrInvalid)
	}
	s.OK("writing to the segment", pattern.Fill(seg.Bytes(), 1))
	s.Release(seg)
})
