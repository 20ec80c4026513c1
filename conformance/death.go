package conformance

import (
	"fmt"
	"slices"

	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/stage"
	"github.com/handoff/handoff/strategy"
)

// A death is one cell of the matrix: who meets which fate at what moment.
type death struct{ victim, fate, moment string }

const (
	// "all" leaves helpers, such as a reaper, to clean up. "all-and-helpers"
	// leaves that to the next Open.
	theExporter, theReceiver, theForwarder, all, allAndHelpers = "exporter", "receiver", "forwarder", "all", "all-and-helpers"

	exits, panics, killed, stopped = "exit", "panic", "kill", "stop"

	beforeExport, inFlight, whileHeld, afterRelease = "before-export", "in-flight", "while-held", "after-release"
)

func deathMatrix() (cases []testCase) {
	for _, victim := range []string{theExporter, theReceiver, theForwarder, all, allAndHelpers} {
		for _, fate := range []string{exits, panics, killed, stopped} {
			for _, moment := range []string{beforeExport, inFlight, whileHeld, afterRelease} {
				cases = append(cases, testCase{fmt.Sprintf("death/%s/%s/%s", victim, fate, moment), "S2 S4 S5 S6", death{victim, fate, moment}.script})
			}
		}
	}
	return cases
}

// A scene is a hand-over from sender to receiver, and what has come of it.
type scene struct {
	*stage.Stage
	death
	receiver *stage.Player
	victims  []*stage.Player
	held     []stage.Segment
	ticket   *stage.Ticket // while in flight
}

func (d death) script(s *stage.Stage) {
	c := &scene{Stage: s, death: d, receiver: s.Start(theReceiver)}
	sent := s.Start(theExporter).Create(stage.Ample, strategy.ReadOnly)
	c.held = append(c.held, sent)
	if d.victim != theExporter && d.victim != theReceiver {
		sent = sent.Hand(s.Start(theForwarder))
		c.held = append(c.held, sent)
	}
	switch d.victim {
	case theExporter, theForwarder:
		c.victims = []*stage.Player{sent.Holder}
	case theReceiver:
		c.victims = []*stage.Player{c.receiver}
	default:
		c.victims = s.Players()
	}

	c.at(beforeExport)
	if !sent.Holder.Doomed() && c.receiver.Doomed() {
		refused(s, sent, c.receiver)
	} else if !sent.Holder.Doomed() {
		c.ticket = new(sent.Export(c.receiver))
	}
	c.at(inFlight)
	c.claim()
	c.at(whileHeld)
	if d.moment == afterRelease {
		c.release(c.isVictim)
	}
	c.at(afterRelease)

	for _, seg := range c.held {
		if !seg.Holder.Doomed() { // its reference is whole: it can be read and passed on
			seg.Verify()
			seg.Hand(seg.Holder).Release()
		}
	}
	c.release(func(p *stage.Player) bool { return !p.Doomed() })
	if d.victim == allAndHelpers && d.fate != stopped {
		s.Start("next process")
	}
	s.AllFreed()
}

func (c *scene) isVictim(p *stage.Player) bool { return slices.Contains(c.victims, p) }

func (c *scene) claim() {
	if c.ticket != nil && !c.receiver.Doomed() {
		c.held, c.ticket = append(c.held, c.receiver.Import(*c.ticket)), nil
	}
}

func (c *scene) release(by func(*stage.Player) bool) {
	c.held = slices.DeleteFunc(c.held, func(seg stage.Segment) bool {
		if by(seg.Holder) {
			seg.Verify()
			seg.Release()
		}
		return by(seg.Holder)
	})
}

// at strikes, if this is the moment.
func (c *scene) at(moment string) {
	if moment != c.moment {
		return
	}
	var helpers []probe.Process
	if c.victim == allAndHelpers {
		helpers = c.Helpers()
	}
	if c.fate == stopped {
		c.pause(helpers)
		return
	}
	for _, helper := range helpers { // first, so that none sees its player die
		_ = probe.Stop(c.Ctx, helper.PID) // the deepest must not see its parent die either
	}
	for _, helper := range helpers {
		_ = probe.Kill(helper.PID) // it may have ended by itself
	}
	end := map[string]func(*stage.Player){exits: (*stage.Player).Exit, panics: (*stage.Player).Panic, killed: (*stage.Player).Kill}[c.fate]
	var atOnce []lane
	for _, p := range c.victims {
		atOnce = append(atOnce, func(*stage.T, <-chan struct{}) { end(p) })
	}
	c.Parallel(atOnce...)
	if c.victim == allAndHelpers {
		c.Eventually("the helpers to die", func() error { return none(c.Helpers()) })
	}
}

func none(processes []probe.Process) error {
	if len(processes) > 0 {
		return fmt.Errorf("%v", processes)
	}
	return nil
}

// pause stops the victims, leaves them as the only holders, and has a new
// process sweep before they continue.
func (c *scene) pause(helpers []probe.Process) {
	for _, p := range c.victims {
		p.Stop()
	}
	for _, helper := range helpers {
		_ = probe.Stop(c.Ctx, helper.PID)
	}
	if !c.isVictim(c.receiver) {
		c.claim()
	}
	if c.moment != beforeExport || c.victim != theReceiver { // there the exporter has yet to export
		c.release(func(p *stage.Player) bool { return !c.isVictim(p) })
	}
	c.Start("sweeper").Finish()
	for _, helper := range helpers {
		_ = probe.Continue(helper.PID)
	}
	for _, p := range c.victims {
		p.Continue()
	}
}
