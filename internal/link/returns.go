package link

import "github.com/handoff/handoff/internal/wire"

// accountPeer is a Link as its account sees it. The ledger's lock guards the
// rings of returns.
type accountPeer struct{ *Link }

// Return uses the stream when the ring is full, so that it never waits.
func (p accountPeer) Return(r wire.Return) {
	data := r.Encode()
	if p.rings != nil {
		if fits, _ := p.rings.ReturnsOut.Fits(len(data)); fits {
			p.rings.ReturnsOut.Write(data[:])
			if p.rings.Return.Awaited() {
				p.post(wakeFrame)
			}
			return
		}
	}
	p.post(wire.Frame(wire.KindReturn, data[:]))
}

func (p accountPeer) NextReturn() (r wire.Return, ok bool) {
	if p.rings == nil {
		return r, false
	}
	data, err := p.rings.ReturnsIn.Read()
	if err != nil {
		err = wire.Garbage("%w", err)
	} else if data != nil {
		r, err = wire.ParseReturn(data)
	}
	if err != nil {
		p.end(err)
	}
	return r, data != nil && err == nil
}

func (p accountPeer) AwaitReturn() {
	if p.rings != nil {
		p.rings.Return.Await()
	}
}

func (p accountPeer) Drop(slab uint32) { p.post(wire.NumberFrame(wire.KindDrop, slab)) }

func (p accountPeer) Fail(err error) { p.end(err) }
