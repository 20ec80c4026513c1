package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/handoff/handoff"
)

func recvCommand(g *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "recv NAME",
		Short: "Take one sender, and write what it sends to stdout",
		Long: "Listen under NAME, take one sender, and write what it sends to stdout.\n" +
			"NAME is private to this user, unless it has a slash and so is a socket's path.\n" +
			"It fails if the sender dies before the end.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			node, _, err := openTransfer(g, args[0])
			if err != nil {
				return err
			}
			defer node.Close()
			conn, err := acceptOne(ctx, node, args[0])
			if err != nil {
				return err
			}
			answer := doneMark
			if err = await(ctx, background(func() error { return drain(ctx, conn, cmd.OutOrStdout()) })); err != nil {
				answer = failMark + err.Error()
			}
			_ = conn.Send(ctx, []byte(answer)) // our outcome stands even if the sender has gone
			return err
		},
	}
}

func acceptOne(ctx context.Context, node *handoff.Node, name string) (*handoff.Conn, error) {
	listener, err := node.Listen(name)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.Accept(ctx)
}

func drain(ctx context.Context, conn *handoff.Conn, out io.Writer) error {
	for total := int64(0); ; {
		m, err := conn.Recv(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the sender gave up after %d bytes, so the output is incomplete", total)
		case errors.Is(err, handoff.ErrPeerGone):
			return fmt.Errorf("the sender died after %d bytes, so the output is incomplete", total)
		case err != nil:
			return err
		case len(m.Meta) > 0:
			m.Release()
			if string(m.Meta) != fmt.Sprint(endMark, total) {
				return fmt.Errorf("the peer is not 'handoff send': it said %.60q after %d bytes", m.Meta, total)
			}
			return nil
		}
		n, err := writeAll(out, m)
		if total += n; err != nil {
			return err
		}
	}
}

// writeAll releases m.
func writeAll(out io.Writer, m handoff.Message) (total int64, err error) {
	defer m.Release()
	for _, buf := range m.Buffers {
		n, err := out.Write(buf.Bytes())
		if total += int64(n); err != nil {
			return total, err
		}
	}
	return total, nil
}
