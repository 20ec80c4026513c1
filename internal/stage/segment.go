package stage

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/strategy"
)

// Start starts a player and has it open the strategy.
func (s *Stage) Start(role string, settings ...Setting) *Player {
	p := s.Spawn(role, settings...)
	p.ok("Open", p.TryOpen())
	return p
}

// TryOpen has p open the strategy.
func (p *Player) TryOpen() (err error) {
	if p.Address, err = Try(p, openOp, actor.None{}); err == nil {
		p.stage.checkText("an address", string(p.Address))
	}
	return err
}

// Close has p close the strategy, and keep what it holds.
func (p *Player) Close() { Must(p, closeOp, actor.None{}) }

func (s *Stage) checkText(what, text string) {
	if text == "" || len(text) > 1024 || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		s.Fail(what+" of 1 to 1,024 printable ASCII characters, without spaces", fmt.Sprintf("%q", text))
	}
}

// Memory is what all references to one segment should show.
type Memory struct {
	Size   int
	Access strategy.Access
	seed   uint64 // of the pattern last written
}

// A Segment is one player's reference.
type Segment struct {
	*Memory
	Holder *Player
	Addr   uintptr
	id     int
}

// A Ticket is a handle, and what it should lead to.
type Ticket struct {
	*Memory
	Handle strategy.Handle
}

// TryCreate has p create a segment, and leaves it untouched.
func (p *Player) TryCreate(size int, access strategy.Access) (Segment, error) {
	seen, err := Try(p, createOp, creation{size, access})
	if err != nil {
		return Segment{}, err
	}
	seg := p.segment("created", seen, &Memory{Size: size, Access: access})
	p.stage.watch(p, seg.Addr, size)
	return seg, nil
}

// Create has p create a segment and fill it.
func (p *Player) Create(size int, access strategy.Access) Segment {
	seg, err := p.TryCreate(size, access)
	p.ok("Create", err)
	seg.Write()
	return seg
}

func (p *Player) segment(origin string, seen sighting, m *Memory) Segment {
	switch {
	case seen.Len != m.Size:
		p.stage.Fail(fmt.Sprintf("the %s segment to have exactly %d bytes", origin, m.Size), fmt.Sprintf("%d bytes", seen.Len))
	case seen.Access != m.Access:
		p.stage.Fail(fmt.Sprintf("the %s segment to have Access %d", origin, m.Access), seen.Access)
	case m.Size > 0 && seen.Addr%uintptr(os.Getpagesize()) != 0:
		p.stage.Fail("the "+origin+" segment to start on a page", fmt.Sprintf("the address %#x", seen.Addr))
	}
	return Segment{m, p, seen.Addr, seen.ID}
}

// TryWrite fills the segment with a new pattern.
func (seg Segment) TryWrite() error {
	seed := seg.seed*31 + uint64(seg.Holder.PID())<<32 + uint64(seg.id)
	_, err := Try(seg.Holder, fillOp, content{seg.id, seg.Size, seed})
	if err == nil {
		seg.seed = seed
	}
	return err
}

// Write fills the segment with a new pattern.
func (seg Segment) Write() { seg.Holder.ok("writing to the segment", seg.TryWrite()) }

// TryVerify checks that the segment shows the last pattern written.
func (seg Segment) TryVerify() error {
	_, err := Try(seg.Holder, checkOp, content{seg.id, seg.Size, seg.seed})
	return err
}

// Verify checks that the segment shows the last pattern written.
func (seg Segment) Verify() {
	if err := seg.TryVerify(); err != nil {
		seg.Holder.stage.Fail("the segment to be intact in "+seg.Holder.String(), err)
	}
}

// BeginExport starts an Export, with a timeout unless that is 0.
func (seg Segment) BeginExport(to strategy.Address, timeout time.Duration) (wait func() (Ticket, error)) {
	result := Go(seg.Holder, exportOp, export{seg.id, to, timeout})
	return func() (Ticket, error) {
		h, err := result()
		if err == nil {
			seg.Holder.stage.checkText("a handle", string(h))
		}
		return Ticket{seg.Memory, h}, err
	}
}

// TryExport exports the segment.
func (seg Segment) TryExport(to strategy.Address) (Ticket, error) { return seg.BeginExport(to, 0)() }

// Export exports the segment.
func (seg Segment) Export(to *Player) Ticket {
	t, err := seg.TryExport(to.Address)
	seg.Holder.ok("Export to "+to.String(), err)
	return t
}

// TryImport has p import a segment, and leaves it unread.
func (p *Player) TryImport(t Ticket) (Segment, error) {
	seen, err := Try(p, importOp, []byte(t.Handle))
	if err != nil {
		return Segment{}, err
	}
	return p.segment("imported", seen, t.Memory), nil
}

// Import has p import a segment and verify it.
func (p *Player) Import(t Ticket) Segment {
	seg, err := p.TryImport(t)
	p.ok("Import", err)
	seg.Verify()
	return seg
}

// Hand exports the segment to a player, who imports and verifies it.
func (seg Segment) Hand(to *Player) Segment { return to.Import(seg.Export(to)) }

// TryRelease releases the reference.
func (seg Segment) TryRelease() error {
	_, err := Try(seg.Holder, releaseOp, seg.id)
	return err
}

// Release releases the reference.
func (seg Segment) Release() { seg.Holder.ok("Release", seg.TryRelease()) }
