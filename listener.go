package handoff

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/link"
	"github.com/handoff/handoff/internal/localsock"
)

// A Listener accepts connections from other Nodes.
type Listener struct {
	node     *Node
	server   *localsock.Server
	ready    chan *Conn
	closed   chan struct{}
	shutdown sync.Once
}

// Listen listens under name. A name with a path separator in it is the path of
// a socket. Any other, of at most 64 bytes, is private to this user.
//
// Listen replaces a dead socket. If another process is listening there, the
// error matches [io/fs.ErrExist].
func (n *Node) Listen(name string) (*Listener, error) {
	l, err := addPart(n, func() (*Listener, error) {
		endpoint, err := localsock.Endpoint(name)
		if err != nil {
			return nil, err
		}
		l := &Listener{node: n, ready: make(chan *Conn), closed: make(chan struct{})}
		l.server, err = localsock.Serve(endpoint, n.cfg.AllowUIDs, l.greet)
		return l, err
	})
	if err != nil {
		return nil, fmt.Errorf("handoff: listen at %.300q: %w", name, err)
	}
	return l, nil
}

// greet shakes hands with one client. If that fails, the client learns why.
func (l *Listener) greet(ctx context.Context, socket *os.File, denied error) {
	if denied != nil {
		link.Refuse(socket, denied)
		_ = socket.Close()
		return
	}
	conn, err := l.node.attach(ctx, socket)
	if err != nil {
		return
	}
	select {
	case l.ready <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

// Accept returns the next connection. Handshakes happen in the background, so a
// silent or failed client neither holds Accept up nor fails it.
func (l *Listener) Accept(ctx context.Context) (*Conn, error) {
	err := ctx.Err()
	if err == nil {
		select {
		case conn := <-l.ready:
			return conn, nil
		case <-l.closed:
			err = fault.New(ErrClosed, "the Listener is closed")
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, fmt.Errorf("handoff: accept: %w", err)
}

// Close stops listening, and closes the connections not yet accepted. A second
// Close returns nil.
func (l *Listener) Close() (err error) {
	l.shutdown.Do(func() {
		close(l.closed)
		if err = l.server.Close(); err != nil {
			err = fmt.Errorf("handoff: close the Listener: %w", err)
		}
		l.node.removePart(l)
	})
	return err
}
