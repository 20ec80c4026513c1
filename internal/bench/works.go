package bench

import (
	"runtime"

	"github.com/handoff/handoff/config"
)

// The works to which peers are added.
const (
	RoundTrip = "round trip"
	Sleeping  = "round trip, spin = 0"
	Stream    = "stream"
	Fresh     = "fresh segment"
	Batches   = "loader batches"
	Items     = "loader items"
)

// The payloads.
const (
	BatchSize = 64 * 3 * 224 * 224
	ItemSize  = 4 << 10
)

// The payloads of round trips and of streams.
var (
	TripSizes   = []int{64, 4 << 10, 1 << 20, 64 << 20}
	StreamSizes = []int{1 << 20, 16 << 20}
)

// A Suite makes contenders that use one configuration.
type Suite struct{ Config config.Config }

func (s Suite) sleeping() Suite {
	s.Config.Spin = config.NoSpin
	return s
}

// Works returns what needs nothing but this program.
func (s Suite) Works() []Work {
	return []Work{
		s.roundTrip(),
		{
			Name:       Sleeping,
			Contenders: []Contender{s.sleeping().Go("handoff", Spec{Game: "trip", Size: 64}), s.Go("socket", Spec{Game: "socket", Size: 1})},
			Targets:    []Target{{"handoff, 64 B", "socket, 1 B", 1.3}},
		},
		s.crowded("round trip, one CPU", Spec{Game: "trip", Size: 64, CPUs: 1}),
		s.crowded("round trip, 8 pairs on 2 CPUs", Spec{Game: "trip", Size: 64, CPUs: 2, Pairs: 8}),
		s.stream(),
		{
			Name:       "one way",
			Contenders: []Contender{s.Go("message", Spec{Game: "burst", Size: 64, Depth: 1 << 30}), s.Go("round trip", Spec{Game: "trip", Size: 64})},
			Targets:    []Target{{"message, 64 B", "round trip, 64 B", 0.25}},
		},
		s.fresh(),
		s.scaling(),
		{
			Name: Batches, Streams: true,
			Contenders: []Contender{s.Go("handoff", Spec{Game: "loader", Size: BatchSize}), s.Go("fill and scan", Spec{Game: "threads", Size: BatchSize})},
			Targets:    []Target{{Label("handoff", BatchSize), Label("fill and scan", BatchSize), 1 / 0.7}},
		},
		{
			Name: Items,
			Contenders: []Contender{
				s.Go("handoff", Spec{Game: "loader", Size: ItemSize}), s.Go("handoff, Prefetch 32", Spec{Game: "loader", Size: ItemSize, Depth: 32}),
			},
			Targets: []Target{{Label("handoff", ItemSize), "", 10_000}, {Label("handoff, Prefetch 32", ItemSize), "", 10_000}},
		},
	}
}

func (s Suite) roundTrip() Work {
	w := Work{Name: RoundTrip, Contenders: []Contender{s.Go("bare spin", Spec{Game: "spin"})}}
	for _, size := range TripSizes {
		w.Contenders = append(w.Contenders, s.Go("handoff", Spec{Game: "trip", Size: size}))
		w.Targets = append(w.Targets, Target{Label("handoff", size), "bare spin", 4})
	}
	for _, size := range TripSizes {
		w.Contenders = append(w.Contenders, s.Go("socket copy", Spec{Game: "socket", Size: size}))
	}
	w.Targets = append(w.Targets, Target{"handoff, 64 MiB", "handoff, 64 B", 1.25})
	return w
}

func (s Suite) crowded(name string, spec Spec) Work {
	return Work{
		Name:       name,
		Contenders: []Contender{s.Go("default", spec), s.sleeping().Go("spin = 0", spec)},
		Targets:    []Target{{"default, 64 B", "spin = 0, 64 B", 1.25}},
	}
}

func (s Suite) stream() Work {
	w := Work{Name: Stream, Streams: true}
	for _, size := range StreamSizes {
		w.Contenders = append(w.Contenders,
			s.Go("fill and scan", Spec{Game: "bare stream", Size: size}),
			s.Go("handoff", Spec{Game: "stream", Size: size}),
			s.Go("socket copy", Spec{Game: "socket stream", Size: size}))
		w.Targets = append(w.Targets, Target{Label("handoff", size), Label("fill and scan", size), 1 / 0.9})
	}
	return w
}

func (s Suite) fresh() Work {
	w, own := Work{Name: Fresh}, "file_descriptor"
	if runtime.GOOS == "windows" {
		own = "win_mapping"
	}
	for _, name := range []string{own, "file_system"} {
		s.Config.Strategy = []string{name}
		w.Contenders = append(w.Contenders, s.Go(name, Spec{Game: "segment", Size: ItemSize}))
	}
	return w
}

func (s Suite) scaling() Work {
	w := Work{Name: "ten times more"}
	for _, c := range []struct {
		few, many string
		spec      func(int) Spec
	}{
		{"10,000 held", "100,000 held", func(k int) Spec { return Spec{Game: "trip", Size: 64, Held: 10_000 * k} }},
		{"fan-out to 10", "fan-out to 100", func(k int) Spec { return Spec{Game: "burst", Size: 64, Depth: 100, Followers: 10 * k} }},
		{"10 peers in turn", "100 peers in turn", func(k int) Spec {
			return Spec{Game: "burst", Size: 64, Depth: 100, Followers: 10 * k, InTurn: true}
		}},
		{"300 queued", "3,000 queued", func(k int) Spec { return Spec{Game: "burst", Size: 64, Depth: 300 * k} }},
	} {
		w.Contenders = append(w.Contenders, s.Go(c.few, c.spec(1)), s.Go(c.many, c.spec(10)))
		w.Targets = append(w.Targets, Target{Label(c.many, 64), Label(c.few, 64), 1.5})
	}
	return w
}
