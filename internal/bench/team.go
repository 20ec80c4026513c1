package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/token"
	"github.com/handoff/handoff/loader"
)

// A Spec describes a contender whose leader is a copy of this program.
type Spec struct {
	Game      string
	Size      int
	Depth     int  // messages between acknowledgements, or a loader's Prefetch
	Held      int  // Buffers that are on loan throughout
	Followers int  // of each leader; the default is 1
	InTurn    bool // a burst goes to one follower at a time, not each message to all
	Pairs     int  // leaders that play at once; the default is 1
	CPUs      int  // to which all are confined; the default is no limit

	// Follow starts the follower, if that is another program.
	Follow func(ctx context.Context, name string) (stop func(), err error) `json:"-"`

	Name, TOML string // where to meet, and the configuration
}

func (s Spec) config() config.Config {
	cfg, _ := config.Parse([]byte(s.TOML)) // our own writing
	return cfg
}

// A Game is what the processes of a contender do. Nothing is closed: they exit.
type Game struct {
	// Lead gets ready, and returns the function that plays a round.
	Lead func(context.Context, Spec) (func(n int) error, error)
	// Follow answers until the leader has gone. It is nil if Lead needs no follower.
	Follow func(context.Context, Spec) error
}

// Games may be added to during package initialization.
var Games = map[string]Game{
	"trip": {leadTrips, followTrips}, "burst": {leadBursts, followBursts}, "stream": {leadStream, followStream},
	"spin": {leadSpin, followSpin}, "bare stream": {leadBareStream, followBareStream}, "threads": {leadThreads, nil},
	"socket": {leadSocket, followSocket}, "socket stream": {leadSocketStream, followSocket},
	"segment": {leadSegments, followSegments}, "loader": {leadLoader, nil}, "idle": {leadIdle, followIdle},
}

// ServeIfChild must be the first thing that main calls.
func ServeIfChild() {
	actor.ServeIfChild()
	if loader.IsWorker() {
		if err := loader.Serve(context.Background(), fillBatch); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

var (
	// lasting could end, and so costs what a real program's context does.
	lasting, _ = context.WithCancel(context.Background())

	playRound  func(n int) error // in a leader
	roundStart time.Time

	leadOp = actor.Define("lead", func(_ context.Context, s Spec) (_ actor.None, err error) {
		playRound, err = Games[s.Game].Lead(lasting, s)
		return actor.None{}, err
	})
	followOp = actor.Define("follow", func(ctx context.Context, s Spec) (actor.None, error) {
		if err := Games[s.Game].Follow(ctx, s); err != nil && !left(err) {
			panic(err) // the leader then fails too, and this is on stderr
		}
		return actor.None{}, nil
	})
	roundOp = actor.Define("round", func(_ context.Context, n int) (time.Duration, error) {
		restartClock()
		err := playRound(n)
		return time.Since(roundStart), err
	})
)

// restartClock lets a floor leave the waking of its follower out of its time.
func restartClock() { roundStart = time.Now() }

// A team is the processes of a Spec.
type team struct {
	leaders, followers []*actor.Process
	stops              []func()
	fanOut             int
}

// Go returns a contender that plays spec.
func (s Suite) Go(name string, spec Spec) Contender {
	return Contender{name, spec.Size, func(ctx context.Context) (Runner, error) { return s.gather(ctx, spec) }}
}

func (s Suite) gather(ctx context.Context, spec Spec) (*team, error) {
	text, err := s.Config.MarshalTOML()
	spec.TOML, spec.Followers = string(text), max(spec.Followers, 1)
	t := &team{fanOut: spec.Followers}
	for i := 0; i < max(spec.Pairs, 1) && err == nil; i++ {
		spec.Name = token.New()
		err = confined(spec.CPUs, func() error { return t.addLeader(ctx, spec) })
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *team) addLeader(ctx context.Context, spec Spec) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	leader, err := actor.Start(ctx)
	if err != nil {
		return err
	}
	t.leaders = append(t.leaders, leader)
	ready := leadOp.Go(leader, spec)
	if spec.Follow != nil {
		stop, err := spec.Follow(ctx, spec.Name)
		if err != nil {
			return err
		}
		t.stops = append(t.stops, stop)
	} else if Games[spec.Game].Follow != nil {
		for range spec.Followers {
			follower, err := actor.Start(ctx)
			if err != nil {
				return err
			}
			t.followers = append(t.followers, follower)
			followOp.Go(follower, spec)
		}
	}
	if _, err = ready.Wait(ctx); errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w: %w", ErrMissing, err)
	}
	return err
}

// Round returns the time of the slowest leader, for each of its followers.
func (t *team) Round(ctx context.Context, n int) (slowest time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var rounds []actor.Pending[time.Duration]
	for _, leader := range t.leaders {
		rounds = append(rounds, roundOp.Go(leader, n))
	}
	for _, round := range rounds {
		took, roundErr := round.Wait(ctx)
		slowest, err = max(slowest, took), errors.Join(err, roundErr)
	}
	if err != nil && len(t.followers) > 0 {
		if _, death := actor.Goroutines.Call(ctx, t.followers[0], actor.None{}); errors.Is(death, actor.ErrDied) {
			err = fmt.Errorf("%w; the follower: %w", err, death)
		}
	}
	return slowest / time.Duration(t.fanOut), err
}

func (t *team) Close() {
	for _, p := range append(t.followers, t.leaders...) {
		p.Kill()
	}
	for _, stop := range t.stops {
		stop()
	}
}
