package handoff_test

import (
	"os"
	"strings"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/testenv"
)

func forgetful(r rig, in *handoff.Conn) { r.recv(in).Buffers[0].Retain() }

func TestDebugNamesWhoGotTheUnreleasedBuffers(t *testing.T) {
	for _, setting := range []string{"1", ""} {
		t.Setenv("HANDOFF_DEBUG", setting)
		path := testenv.WriteFile(t, "stderr", "")
		file, err := os.Create(path)
		ok(t, err)
		stderr := os.Stderr
		os.Stderr = file

		r := newRig(t)
		owner, borrower := r.node(), r.node()
		out, in := r.connect(owner, borrower)
		r.give(owner, out, budget/2, 1) // released here
		r.filled(owner, budget/2, 2)
		forgetful(r, in)
		_, allocErr := owner.Alloc(r.briefly(), budget/2)
		closeErr := borrower.Close()
		os.Stderr = stderr
		ok(t, file.Close())
		want(t, allocErr, handoff.ErrNoSpace)
		ok(t, closeErr)

		report, err := os.ReadFile(path)
		ok(t, err)
		atAlloc, atClose, _ := strings.Cut(string(report), "at Close")
		if setting != "" {
			mentions(t, atAlloc, "when Alloc gave up", "1, of 4 MiB in all", "(*Node).Alloc", "debug_test.go")
			mentions(t, atClose, "(*Conn).Recv", "Buffer.Retain", "forgetful")
		}
		if strings.Contains(atAlloc, "rig.give") || setting == "" && len(report) > 0 {
			t.Errorf("with HANDOFF_DEBUG=%s the report is:\n%s", setting, report)
		}
	}
}
