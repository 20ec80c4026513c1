package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
)

func sendCommand(g *globalFlags) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "send NAME [FILE|-]",
		Short: "Send a file, or stdin, to 'handoff recv NAME'",
		Long: "Send a file, or stdin, to 'handoff recv NAME', in bounded memory.\n" +
			"It succeeds only once the receiver has written all of it.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, chunk, err := openTransfer(g, args[0])
			if err != nil {
				return err
			}
			defer node.Close()
			return await(cmd.Context(), background(func() error {
				in, size, err := openInput(append(args, "-")[1])
				if err != nil {
					return err
				}
				defer in.Close()
				conn, err := dialPatiently(cmd.Context(), node, args[0], wait)
				if err != nil {
					return err
				}
				s := sender{node: node, conn: conn, chunk: chunk, meter: newMeter(size)}
				defer s.meter.finish()
				return s.send(cmd.Context(), in)
			}))
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", 5*time.Second, "how long to wait for the receiver")
	return cmd
}

// openInput also returns the input's size, or 0 if that is unknown.
func openInput(path string) (in *os.File, size int64, err error) {
	if in = os.Stdin; path != "-" {
		if in, err = os.Open(path); err != nil {
			return nil, 0, err
		}
	}
	info, err := in.Stat()
	if err == nil && info.IsDir() {
		_ = in.Close()
		return nil, 0, fmt.Errorf("%q is a directory; pipe it through tar", path)
	}
	if err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	return in, size, nil
}

func dialPatiently(ctx context.Context, node *handoff.Node, name string, wait time.Duration) (*handoff.Conn, error) {
	const handshakeTime = 10 * time.Second
	giveUp := time.Now().Add(wait)
	ctx, cancel := context.WithDeadline(ctx, giveUp.Add(handshakeTime))
	defer cancel()
	for {
		conn, err := node.Dial(ctx, name)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("the process that listens at %q does not answer", name)
		case !errors.Is(err, handoff.ErrPeerGone):
			return conn, err
		case time.Now().After(giveUp):
			return nil, fmt.Errorf("%w (waited %v); start 'handoff recv' with the same name", err, wait)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

type sender struct {
	node  *handoff.Node
	conn  *handoff.Conn
	chunk int
	meter *meter
}

// send listens for the answer from the start, so that it learns of the
// receiver's death even while the input is silent.
func (s sender) send(ctx context.Context, in io.Reader) error {
	answer := background(func() error { return s.awaitAnswer(ctx) })
	select {
	case err := <-answer:
		return err
	case err := <-background(func() error { return s.pump(ctx, in) }):
		if err != nil && !errors.Is(err, handoff.ErrPeerGone) {
			return err
		}
		return <-answer
	}
}

func (s sender) pump(ctx context.Context, in io.Reader) error {
	for total := int64(0); ; {
		buf, err := s.node.Alloc(ctx, s.chunk)
		if err != nil {
			return err
		}
		n, readErr := in.Read(buf.Bytes())
		if n > 0 {
			err = s.conn.Send(ctx, nil, buf.Slice(0, n))
		}
		buf.Release()
		total += int64(n)
		s.meter.show(total)
		switch {
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			return s.conn.Send(ctx, fmt.Append(nil, endMark, total))
		case readErr != nil:
			return readErr
		}
	}
}

func (s sender) awaitAnswer(ctx context.Context) error {
	answer, err := s.conn.Recv(ctx)
	answer.Release()
	reason, failed := strings.CutPrefix(string(answer.Meta), failMark)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the receiver left before it had everything")
	case errors.Is(err, handoff.ErrPeerGone):
		return errors.New("the receiver died before it had everything")
	case err != nil:
		return err
	case failed:
		return fmt.Errorf("the receiver failed: %s", fault.Printable(reason))
	case string(answer.Meta) != doneMark:
		return errors.New("the peer is not 'handoff recv'")
	}
	return nil
}
