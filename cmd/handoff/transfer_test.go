package main

import (
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func TestTransferArrivesIdentical(t *testing.T) {
	data := make([]byte, 2*transferBudget+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, strategy := range []string{"auto", "file_system"} {
		for _, content := range []string{"", string(data)} {
			for _, source := range []string{"-", testenv.WriteFile(t, "a $(file)", content)} {
				name := testenv.Name()
				send := handoffCommand(t, "send", name, source, "--strategy", strategy, "--wait", "1m")
				send.Stdin = strings.NewReader(content)
				send.start()
				if got := handoffCommand(t, "recv", name, "--strategy", strategy).ends(0); got != content {
					t.Errorf("%s: %d bytes arrived, unlike the %d sent", strategy, len(got), len(content))
				}
				send.ends(0)
			}
		}
	}
}

// midTransfer returns both commands once a byte has gone through.
func midTransfer(t *testing.T) (send, recv *command, in io.Writer, out io.Closer) {
	name := testenv.Name()
	send, recv = handoffCommand(t, "send", name, "--wait", "1m"), handoffCommand(t, "recv", name)
	in, err := send.StdinPipe()
	ok(t, err)
	r, w, err := os.Pipe()
	ok(t, err)
	t.Cleanup(func() { _ = r.Close() })
	recv.Stdout = w
	send.start()
	recv.start()
	ok(t, w.Close())
	_, err = in.Write([]byte{1})
	ok(t, err)
	_, err = r.Read(make([]byte, 1))
	ok(t, err)
	return send, recv, in, r
}

func TestRecvFailsIfTheSenderDies(t *testing.T) {
	send, recv, _, _ := midTransfer(t)
	ok(t, send.Process.Kill())
	recv.ends(exitFailure, "sender died after 1 bytes")
	_ = send.Wait()
}

func TestSendFailsIfTheReceiverDies(t *testing.T) {
	send, recv, _, _ := midTransfer(t)
	ok(t, recv.Process.Kill())
	send.ends(exitFailure, "receiver died")
	_ = recv.Wait()
}

func TestSendFailsIfTheReceiverCannotWrite(t *testing.T) {
	send, recv, in, out := midTransfer(t)
	ok(t, out.Close())
	_, err := in.Write([]byte{2})
	ok(t, err)
	recv.ends(exitFailure)
	send.ends(exitFailure, "the receiver failed")
}

func TestSendExplainsWhatIsMissing(t *testing.T) {
	handoffCommand(t, "send", testenv.Name(), "--wait", "10ms").ends(exitFailure, "start 'handoff recv'")
	handoffCommand(t, "send", testenv.Name(), "missing.bin").ends(exitFailure, "missing.bin")
	handoffCommand(t, "send", testenv.Name(), ".").ends(exitFailure, "directory")
}
