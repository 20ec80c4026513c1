package conformance

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// The cases of S2, S3, S7 and S11.

func exporterLeaves(leave func(stage.Segment)) func(*stage.Stage) {
	return func(s *stage.Stage) {
		exporter, receiver := s.Start("exporter"), s.Start("receiver")
		seg := exporter.Create(stage.Ample, strategy.ReadOnly)
		ticket := seg.Export(receiver)
		leave(seg)
		receiver.Import(ticket).Release()
		s.AllFreed()
	}
}

// manyInFlight shows that Export does not wait for the receiver to call Import.
func manyInFlight(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	tickets := make([]stage.Ticket, 100)
	for i := range tickets {
		seg := exporter.Create(1+i, strategy.ReadOnly)
		tickets[i] = seg.Export(receiver)
		seg.Release()
	}
	exporter.Kill()
	for _, i := range s.Rand.Perm(len(tickets)) {
		receiver.Import(tickets[i]).Release()
	}
}

func importsOnce(s *stage.Stage) {
	exporter, receiver := s.Start("exporter"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	first, second := seg.Export(receiver), seg.Export(receiver)
	imported := receiver.Import(first)
	_, err := receiver.TryImport(first)
	s.Want("a second Import", err, strategy.ErrGone)
	imported.Release()
	_, err = receiver.TryImport(first)
	s.Want("an Import after Release", err, strategy.ErrGone)
	receiver.Import(second)
}

var racingImports = stage.NewPart("importing one handle from many goroutines", func(s stage.Solo) {
	seg := s.Create(1, strategy.ReadOnly)
	defer s.Release(seg)
	for range 30 {
		h, err := s.Strategy.Export(s.Ctx, seg, s.Strategy.Address())
		s.OK("Export", err)
		var (
			racers  sync.WaitGroup
			winners atomic.Int32
			errs    [4]error
		)
		for i := range errs {
			racers.Go(func() {
				if imported, err := s.Strategy.Import(s.Ctx, h); err == nil {
					winners.Add(1)
					errs[i] = s.Strategy.Release(imported)
				} else if !errors.Is(err, strategy.ErrGone) {
					errs[i] = err
				}
			})
		}
		racers.Wait()
		if err := errors.Join(errs[:]...); winners.Load() != 1 || err != nil {
			s.Fail("one Import to succeed, and the others to give ErrGone", fmt.Sprintf("%d succeeded; other errors: %v", winners.Load(), err))
		}
	}
})

func wrongReceiver(s *stage.Stage) {
	exporter, receiver, bystander := s.Start("exporter"), s.Start("receiver"), s.Start("bystander")
	ticket := exporter.Create(stage.Ample, strategy.ReadOnly).Export(receiver)
	for _, p := range []*stage.Player{bystander, exporter} {
		_, err := p.TryImport(ticket)
		s.Want("Import in "+p.String(), err, strategy.ErrInvalid, strategy.ErrGone)
	}
	receiver.Import(ticket)
}

func toItself(s *stage.Stage) {
	p := s.Start("process")
	shareAll(p.Create(stage.Ample, strategy.ReadOnly), p)
	s.AllFreed()
}

func fanOut(s *stage.Stage) {
	exporter, stayer, leaver := s.Start("exporter"), s.Start("first receiver"), s.Start("second receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	held, unclaimed := seg.Hand(stayer), seg.Export(stayer)
	seg.Hand(leaver)
	leaver.Exit()
	seg.Write()
	held.Verify()
	stayer.Import(unclaimed)
	seg.Hand(stayer)
}

func onward(s *stage.Stage) {
	players := []*stage.Player{s.Start("exporter"), s.Start("forwarder"), s.Start("receiver")}
	for _, access := range accesses {
		seg := players[0].Create(stage.Ample, access)
		for hop := 1; hop <= 4; hop++ { // past its creator, each holder letting go before the next imports
			next := players[hop%len(players)]
			ticket := seg.Export(next)
			seg.Release()
			seg = next.Import(ticket)
		}
		seg.Release()
	}
	s.AllFreed()
}

func readOnly(s *stage.Stage) {
	exporter, forwarder, receiver := s.Start("exporter"), s.Start("forwarder"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	direct := seg.Hand(forwarder)
	for _, imported := range []stage.Segment{direct, direct.Hand(receiver), seg.Hand(exporter)} {
		refusesWrites(s, imported)
		seg.Write() // the creator always can
		imported.Verify()
	}
}

func refusesWrites(s *stage.Stage, imported stage.Segment) {
	if imported.TryWrite() == nil {
		s.Fail("a write to a ReadOnly import to fault", "it succeeded in "+imported.Holder.String())
	}
	imported.Verify()
}

func readWrite(s *stage.Stage) {
	exporter, forwarder, receiver := s.Start("exporter"), s.Start("forwarder"), s.Start("receiver")
	seg := exporter.Create(stage.Ample, strategy.ReadWrite)
	direct := seg.Hand(forwarder)
	all := []stage.Segment{direct.Hand(receiver), direct, seg}
	for _, writer := range all {
		writer.Write()
		for _, reader := range all {
			reader.Verify()
		}
	}
}

func anyone(s *stage.Stage) {
	exporter := s.Start("exporter")
	seg := exporter.Create(stage.Ample, strategy.ReadOnly)
	ticket, err := seg.TryExport(strategy.Anyone)
	if err != nil {
		s.Want("Export to Anyone, if it fails,", err, errors.ErrUnsupported)
		return
	}
	first, second := s.Start("first receiver"), s.Start("second receiver")
	imports := []stage.Segment{first.Import(ticket), first.Import(ticket), second.Import(ticket)}
	refusesWrites(s, imports[0])
	imports[0].Release()
	imports[0] = exporter.Import(ticket)
	seg.Release()
	for _, imported := range imports {
		imported.Verify()
		imported.Release()
	}
	s.AllFreed()
	_, err = first.TryImport(ticket)
	s.Want("Import once nobody holds the segment", err, strategy.ErrGone)
}
