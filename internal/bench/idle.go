package bench

import (
	"context"
	"errors"
	"time"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/probe"
)

const (
	idleWork  = "100 idle connections"
	idleConns = 100
	idleTime  = 2 * time.Second
)

// In an idle connection both ends wait in Recv.

func leadIdle(ctx context.Context, s Spec) (func(int) error, error) {
	_, conns, err := listen(ctx, s, idleConns)
	for i := 0; i < len(conns) && err == nil; i++ {
		go conns[i].Recv(ctx) //nolint:errcheck // nothing comes
	}
	return nil, err
}

func followIdle(ctx context.Context, s Spec) error {
	node, err := handoff.Open(s.config())
	for i := 0; i < idleConns && err == nil; i++ {
		var conn *handoff.Conn
		if conn, err = patiently(func() (*handoff.Conn, error) { return node.Dial(ctx, s.Name) }); err == nil {
			go conn.Recv(context.WithoutCancel(ctx)) //nolint:errcheck // nothing comes
		}
	}
	return err
}

func (r *Report) measureIdle(ctx context.Context, s Suite) error {
	t, err := s.gather(ctx, Spec{Game: "idle"})
	if err != nil {
		return err
	}
	defer t.Close()
	var spent [2]time.Duration
	for i, pause := range []time.Duration{idleTime / 10, idleTime} {
		time.Sleep(pause)
		leader, leaderErr := probe.CPUTime(t.leaders[0].PID())
		follower, followerErr := probe.CPUTime(t.followers[0].PID())
		spent[i], err = leader+follower, errors.Join(err, leaderErr, followerErr)
	}
	holdings, inspectErr := probe.Inspect(t.leaders[0].PID())
	if err = errors.Join(err, inspectErr); errors.Is(err, errors.ErrUnsupported) {
		r.Figures = append(r.Figures, Figure{Work: idleWork, Name: "handoff", Missing: "missing: processes cannot be measured here"})
		return nil
	}
	var shared int64
	for _, m := range holdings.Mappings {
		shared += m.Size
	}
	r.judge(idleWork, Target{Of: "% of a CPU, both ends", AtMost: 0.1}, 100*float64(spent[1]-spent[0])/float64(idleTime))
	r.judge(idleWork, Target{Of: "KiB shared, each", AtMost: 1024}, float64(shared>>10)/idleConns)
	return err
}
