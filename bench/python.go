package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/handoff/handoff/internal/bench"
)

func pythonWorks(suite bench.Suite) []bench.Work {
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	lacking := func(code, remedy string) error {
		if err := exec.Command(python, "-c", code).Run(); err != nil {
			return fmt.Errorf("set $PYTHON to %s", remedy)
		}
		return nil
	}
	noPython, noTorch := lacking("import tomllib", "Python 3.11 or later"), lacking("import torch", "a Python that has torch")
	torch := func(sharing, game string, size int) bench.Contender {
		return peer("PyTorch "+sharing, size, noTorch, python, "peers/pytorch.py", sharing, game)
	}
	client := func(size int) bench.Contender {
		if noPython != nil {
			return peer("handoff to Python", size, noPython)
		}
		return suite.Go("handoff to Python", bench.Spec{Game: "trip", Size: size, Follow: func(ctx context.Context, name string) (func(), error) {
			p, err := startProgram(context.WithoutCancel(ctx), "env", "PYTHONPATH=../python/src", python, "peers/follow.py", name)
			if err != nil {
				return nil, err
			}
			return p.Close, nil
		}})
	}

	const fd, fs, ordinary = "file_descriptor", "file_system", "PyTorch, ordinary tensor"
	trips := bench.Work{Name: "round trip to Python", Targets: []bench.Target{{Of: "handoff to Python, 64 MiB", To: "handoff to Python, 4 KiB", AtMost: 1.25}}}
	streams, fresh := bench.Work{Name: bench.Stream}, bench.Work{Name: bench.Fresh}
	for _, size := range bench.TripSizes {
		trips.Contenders = append(trips.Contenders, client(size), torch(fd, "trip", size), torch(fs, "trip", size),
			peer(ordinary, size, noTorch, python, "peers/pytorch.py", fd, "copy"))
	}
	trips.Targets = append(trips.Targets, versus("handoff to Python", ordinary, 4<<10, 1.0/5), versus("handoff to Python", ordinary, 64<<20, 1.0/300))
	for _, sharing := range []string{fd, fs} {
		trips.Targets = append(trips.Targets,
			versus("handoff to Python", "PyTorch "+sharing, 4<<10, 1.0/5), versus("handoff to Python", "PyTorch "+sharing, 64<<20, 1.0/300))
		fresh.Contenders = append(fresh.Contenders, torch(sharing, "trip", bench.ItemSize))
		fresh.Targets = append(fresh.Targets, versus(sharing, "PyTorch "+sharing, bench.ItemSize, 1.0/5))
		for _, size := range bench.StreamSizes {
			streams.Contenders = append(streams.Contenders, torch(sharing, "stream", size))
		}
	}
	return []bench.Work{
		trips, streams, fresh,
		{Name: bench.Batches, Contenders: []bench.Contender{torch(fd, "loader", bench.BatchSize), torch(fs, "loader", bench.BatchSize)}},
		{Name: bench.Items, Contenders: []bench.Contender{torch(fd, "loader", bench.ItemSize), torch(fs, "loader", bench.ItemSize)}},
	}
}
