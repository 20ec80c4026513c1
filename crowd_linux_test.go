package handoff_test

import (
	"io"
	"testing"

	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
)

func TestN8_AThousandSilentClients(t *testing.T) {
	r := newRig(t)
	n, name := r.node(), testenv.Name()
	server, conn := r.peer(n)
	call(r, childListen, server, name)
	endpoint, err := localsock.Endpoint(name)
	ok(t, err)
	var first io.Reader
	for i := range 1000 {
		silent, err := localsock.Dial(r.ctx, endpoint, nil)
		ok(t, err)
		defer silent.Close()
		if i == 0 {
			first = silent
		}
	}
	greeted := inBackground(func() error { _, err := n.Dial(r.ctx, name); return err })
	eventually(t, "a real client has got through", func() bool {
		h, err := probe.Inspect(server.PID())
		if ok(t, err); len(h.Descriptors) > 300 || len(h.Mappings) > 4 {
			t.Fatalf("the server has %d descriptors and %d mappings", len(h.Descriptors), len(h.Mappings))
		}
		return len(greeted) > 0
	})
	ok(t, <-greeted)
	_, err = io.ReadAll(first) // it has been hung up on
	ok(t, err)
	r.give(n, conn, 100, 0)
	call(r, childHold, server, 1)
	call(r, childVerify, server, none{})
}
