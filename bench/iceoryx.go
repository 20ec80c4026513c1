package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/handoff/handoff/internal/bench"
	"github.com/handoff/handoff/internal/procgroup"
)

// iceoryx is the peer's program, and a daemon of our own for it.
type iceoryx struct {
	dir     string
	daemon  *exec.Cmd
	missing error
}

func startIceoryx(ctx context.Context) *iceoryx {
	x := new(iceoryx)
	if x.dir, x.missing = os.MkdirTemp("", "bench"); x.missing == nil {
		x.missing = x.start(ctx)
	}
	return x
}

func (x *iceoryx) program() string { return filepath.Join(x.dir, "iceoryx") }

func (x *iceoryx) start(ctx context.Context) error {
	headers, _ := filepath.Glob("/usr/include/iceoryx/v2*")
	if len(headers) == 0 {
		return errors.New("install iceoryx and libiceoryx-binding-c-dev")
	}
	build := exec.CommandContext(ctx, "cc", "-O3", "-march=native", "-I", headers[0], "-o", x.program(), "peers/iceoryx.c", "-liceoryx_binding_c")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cc: %w: %.500s", err, out)
	}
	daemon := exec.Command("iox-roudi", "--config-file", "peers/roudi.toml", "--monitoring-mode", "off", "--kill-delay", "1")
	daemon.SysProcAttr = procgroup.Own()
	output, err := daemon.StdoutPipe()
	if daemon.Stderr = daemon.Stdout; err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return err
	}
	x.daemon = daemon
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready for clients") {
			go io.Copy(io.Discard, output) //nolint:errcheck // only so that it never blocks
			return nil
		}
	}
	return errors.New("iox-roudi did not start; another may be running")
}

func (x *iceoryx) stop() {
	if x.daemon != nil {
		_ = x.daemon.Process.Signal(os.Interrupt)
		_ = x.daemon.Wait()
	}
	_ = os.RemoveAll(x.dir)
}

func (x *iceoryx) works() []bench.Work {
	trips, streams := bench.Work{Name: bench.RoundTrip}, bench.Work{Name: bench.Stream}
	for _, size := range bench.TripSizes {
		trips.Contenders = append(trips.Contenders,
			peer("iceoryx polling", size, x.missing, x.program(), "poll"), peer("iceoryx WaitSet", size, x.missing, x.program(), "wait"))
		trips.Targets = append(trips.Targets, versus("handoff", "iceoryx polling", size, 0.5))
	}
	for _, size := range bench.StreamSizes {
		streams.Contenders = append(streams.Contenders, peer("iceoryx polling", size, x.missing, x.program(), "stream"))
		streams.Targets = append(streams.Targets, versus("handoff", "iceoryx polling", size, 1/0.9))
	}
	return []bench.Work{trips, streams, {Name: bench.Sleeping, Contenders: []bench.Contender{peer("iceoryx WaitSet", 64, x.missing, x.program(), "wait")}}}
}

func versus(of, to string, size int, atMost float64) bench.Target {
	return bench.Target{Of: bench.Label(of, size), To: bench.Label(to, size), AtMost: atMost}
}
