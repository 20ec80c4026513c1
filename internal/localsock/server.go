package localsock

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"
)

// These bound what clients that connect and say nothing can cost, without
// letting them lock the others out.
const (
	maxCallers = 256
	timeLimit  = 30 * time.Second

	// When slots or descriptors are short, a caller this old gives way.
	crowdedTimeLimit = 250 * time.Millisecond
)

// A Handler serves one connection, which it owns. denied is not nil if the peer
// is a user who may not connect; the handler should then only say so. It must
// give up on a slow peer when ctx ends.
type Handler func(ctx context.Context, conn *os.File, denied error)

// A Server accepts connections, and handles each in a goroutine of its own.
type Server struct {
	listener *listener
	guests   []int
	handle   Handler
	stop     context.CancelFunc
	slots    chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	callers []*caller // oldest first
}

type caller struct {
	since time.Time
	evict context.CancelFunc
}

// Serve listens at endpoint for this user and for guests. It replaces a dead
// socket there, and refuses a live one with an error matching fs.ErrExist.
func Serve(endpoint string, guests []int, handle Handler) (*Server, error) {
	l, err := listen(endpoint, len(guests) > 0)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: l, guests: guests, handle: handle, stop: stop, slots: make(chan struct{}, maxCallers)}
	s.running.Go(func() { s.acceptAll(ctx) })
	return s, nil
}

func (s *Server) acceptAll(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case s.slots <- struct{}{}:
			conn, err := s.listener.accept()
			if err == nil {
				s.start(ctx, conn)
				continue
			}
			<-s.slots
			s.evictSlow()
			_ = backOff(ctx)
		case <-time.After(crowdedTimeLimit / 8):
			s.evictSlow()
		}
	}
}

func (s *Server) start(ctx context.Context, conn *os.File) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	c := &caller{time.Now(), cancel}
	s.mu.Lock()
	s.callers = append(s.callers, c)
	s.mu.Unlock()
	s.running.Go(func() {
		defer cancel()
		s.handle(ctx, conn, checkPeer(conn, s.guests))
		s.listener.replenish()
		s.mu.Lock()
		s.callers = slices.DeleteFunc(s.callers, func(other *caller) bool { return other == c })
		s.mu.Unlock()
		<-s.slots
	})
}

// evictSlow makes room by ending the callers that have had their time.
func (s *Server) evictSlow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.callers) > 0 && time.Since(s.callers[0].since) > crowdedTimeLimit {
		s.callers[0].evict()
		s.callers = s.callers[1:]
	}
}

// Close stops listening, ends the handlers' contexts and waits for them. It
// must be called once.
func (s *Server) Close() error {
	s.stop()
	err := s.listener.close()
	s.running.Wait()
	return err
}
