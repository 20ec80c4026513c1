package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/handoff/handoff/internal/bench"
	"github.com/handoff/handoff/internal/procgroup"
)

// A program is a contender in another language. For each line with a count, it
// plays that many times and prints the nanoseconds. It exits at the end of stdin.
type program struct {
	cmd    *exec.Cmd
	counts io.WriteCloser
	times  *bufio.Reader
}

func startProgram(ctx context.Context, command ...string) (bench.Runner, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, procgroup.Own()
	counts, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	cmd.Cancel, cmd.WaitDelay = counts.Close, 10*time.Second
	times, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return program{cmd, counts, bufio.NewReader(times)}, cmd.Start()
}

func (p program) Round(_ context.Context, n int) (took time.Duration, err error) {
	defer time.AfterFunc(2*time.Minute, func() { procgroup.Kill(p.cmd.Process) }).Stop()
	if _, err = fmt.Fprintln(p.counts, n); err == nil {
		_, err = fmt.Fscanln(p.times, &took)
	}
	return took, err
}

func (p program) Close() {
	defer time.AfterFunc(10*time.Second, func() { procgroup.Kill(p.cmd.Process) }).Stop()
	_ = p.counts.Close()
	_ = p.cmd.Wait()
}

// peer returns a contender that runs command, unless it is missing.
func peer(name string, size int, missing error, command ...string) bench.Contender {
	return bench.Contender{Name: name, Size: size, Start: func(ctx context.Context) (bench.Runner, error) {
		if missing != nil {
			return nil, fmt.Errorf("%w: %w", bench.ErrMissing, missing)
		}
		return startProgram(ctx, append(command, fmt.Sprint(size))...)
	}}
}
