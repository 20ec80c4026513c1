// Package stream writes frames to any byte stream without ever making the
// poster of a frame wait for the peer.
package stream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/wire"
	"github.com/handoff/handoff/strategy"
)

// maxQueue bounds what a peer that never reads can make us keep. It has room
// for the return of every loan that the protocol allows.
const maxQueue = 64 << 20

// ErrBroken is the error of a stream that takes no more bytes.
var ErrBroken = fault.New(strategy.ErrPeerGone, "the peer has closed or died")

var errBacklog = wire.Garbage("it has left 64 MiB of frames unread")

type deadliner interface{ SetWriteDeadline(time.Time) error }

// A Stream owns a byte stream and is its only writer.
//
// A failed write does not end a connection, since the peer's last words may
// still be unread. That is for the reader to find.
type Stream struct {
	raw      io.ReadWriteCloser
	deadline deadliner        // nil if a blocked call cannot be interrupted
	tryWrite func([]byte) int // nil if any write may block

	pen     chan struct{} // has a token unless someone is writing
	posted  chan struct{}
	flushes chan chan struct{}
	broken  chan struct{} // closed at the first failed write
	quit    chan struct{}
	running sync.WaitGroup

	mu      sync.Mutex
	queue   []byte // may start in the middle of a frame
	leaving bool   // the peer will read nothing after the farewell, so no Commit may succeed
}

// New takes over raw, and calls read in a goroutine to serve its input.
func New(raw io.ReadWriteCloser, read func(io.Reader)) *Stream {
	s := &Stream{
		raw: raw, pen: make(chan struct{}, 1), posted: make(chan struct{}, 1),
		flushes: make(chan chan struct{}), broken: make(chan struct{}), quit: make(chan struct{}),
	}
	s.pen <- struct{}{}
	if d, ok := raw.(deadliner); ok && d.SetWriteDeadline(time.Time{}) == nil && !blocking(raw) {
		s.deadline, s.tryWrite = d, tryWriter(raw)
	}
	restore := ignoreSIGPIPE(raw)
	s.running.Go(func() {
		defer restore()
		s.writeAll()
	})
	s.running.Go(func() { read(raw) })
	return s
}

// Broken returns a channel that is closed once a write has failed.
func (s *Stream) Broken() <-chan struct{} { return s.broken }

// Post writes frame now if that cannot block, and otherwise queues a copy.
func (s *Stream) Post(frame []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tryWrite != nil && len(s.queue) == 0 {
		select {
		case <-s.pen:
			frame = frame[s.tryWrite(frame):]
			s.pen <- struct{}{}
		default:
		}
	}
	if len(s.queue) > maxQueue {
		return errBacklog
	}
	if len(frame) > 0 {
		s.queue = append(s.queue, frame...)
		s.nudge()
	}
	return nil
}

func (s *Stream) nudge() {
	select {
	case s.posted <- struct{}{}:
	default:
	}
}

func (s *Stream) writeAll() {
	for {
		var flushed chan struct{}
		select {
		case <-s.quit:
			<-s.pen // for good, so that no write outlasts this goroutine
			return
		case <-s.posted:
		case flushed = <-s.flushes:
		}
		<-s.pen
		if batch := s.takeQueue(); len(batch) > 0 && !s.isBroken() {
			if _, err := s.raw.Write(batch); err != nil {
				close(s.broken)
			}
		}
		s.pen <- struct{}{}
		if flushed != nil {
			close(flushed)
		}
	}
}

func (s *Stream) takeQueue() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := s.queue
	s.queue = nil
	return batch
}

func (s *Stream) isBroken() bool {
	select {
	case <-s.broken:
		return true
	default:
		return false
	}
}

// Flush waits until all that was posted has been written.
func (s *Stream) Flush(ctx context.Context) error {
	flushed := make(chan struct{})
	for request := s.flushes; ; request = nil {
		select {
		case request <- flushed:
		case <-ctx.Done():
			return ctx.Err()
		case <-flushed:
			if s.isBroken() {
				return ErrBroken
			}
			return nil
		}
	}
}

// Commit writes a message frame, which it takes over. It returns nil only when
// the last byte is written, so that the message would survive this process. If
// ctx ends before that, the rest of the frame follows later with the verdict
// wire.Discard. Without deadlines, a write that has begun is not interrupted.
func (s *Stream) Commit(ctx context.Context, frame []byte) error {
	select {
	case <-s.pen:
		defer func() { s.pen <- struct{}{} }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	if s.leaving || s.isBroken() {
		s.mu.Unlock()
		return ErrBroken
	}
	batch, earlier := s.queue, len(s.queue)
	s.queue = nil
	s.mu.Unlock()
	if earlier == 0 {
		batch = frame
	} else {
		batch = append(batch, frame...)
	}
	n, err := s.writeUntil(ctx, batch)
	if n == len(batch) {
		return nil
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		close(s.broken)
		return ErrBroken
	}
	if n <= earlier {
		batch = batch[:earlier]
	} else {
		batch[len(batch)-1] = wire.Discard
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = slices.Concat(batch[n:], s.queue)
	s.nudge()
	return cmp.Or(ctx.Err(), err)
}

func (s *Stream) writeUntil(ctx context.Context, data []byte) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, os.ErrDeadlineExceeded
	}
	if s.deadline == nil {
		return s.raw.Write(data)
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = s.deadline.SetWriteDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	n, err := s.raw.Write(data)
	if !stop() {
		<-interrupted
		_ = s.deadline.SetWriteDeadline(time.Time{})
	}
	return n, err
}

// farewellTime bounds how long Close waits for a stream that takes no bytes.
const farewellTime = 100 * time.Millisecond

// Close writes farewell, unless that is nil, and closes the stream. It waits
// for its goroutines if closing interrupts them. Otherwise, as with a blocking
// stdin, they end when their calls return.
func (s *Stream) Close(farewell []byte) {
	s.mu.Lock()
	s.leaving = true
	s.mu.Unlock()
	if farewell != nil && s.Post(farewell) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
		defer cancel()
		_ = s.Flush(ctx)
	}
	close(s.quit)
	_ = s.raw.Close() // all that we had to say is said, or cannot be
	if s.deadline != nil {
		s.running.Wait()
	}
}
