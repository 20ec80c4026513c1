package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/inventory"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

var openOp = actor.Define("open a strategy", func(_ context.Context, cfg config.Config) (strategy.Address, error) {
	s, err := registry.Open(cfg)
	if err != nil {
		return "", err
	}
	return s.Address(), nil
})

func TestLsAndGC(t *testing.T) {
	const size = 123_457
	ctx, path := testenv.Context(t), testenv.WriteFile(t, "my.toml", "strategies.file_system.dir = '.'")
	cfg, err := config.Load(path)
	ok(t, err)
	receiver, err := actor.Start(ctx, testenv.AsMain)
	ok(t, err)
	defer receiver.Kill()
	for _, name := range []string{"file_descriptor", "file_system"} { // each has a segment here, and unclaimed there
		cfg.Strategy = []string{name}
		s, err := registry.Open(cfg)
		ok(t, err)
		defer s.Close()
		seg, err := s.Create(ctx, size, strategy.ReadOnly)
		ok(t, err)
		defer func() { ok(t, s.Release(seg)) }()
		to, err := openOp.Call(ctx, receiver, cfg)
		ok(t, err)
		_, err = s.Export(ctx, seg, to)
		ok(t, err)
	}
	ok(t, probe.Stop(ctx, receiver.PID()))
	base := filepath.Join(filepath.Dir(path), fmt.Sprint("handoff-", os.Geteuid()))
	dead, foreign := filepath.Join(base, strings.Repeat("0", 32)), filepath.Join(base, "not-ours")
	for _, dir := range []string{dead, foreign} {
		ok(t, os.Mkdir(dir, 0o700))
		ok(t, os.WriteFile(filepath.Join(dir, "file"), make([]byte, 10), 0o600))
	}

	mentions(t, handoffCommand(t, "gc", "--dry-run", "--config", path).ends(0), "would remove", dead)
	mentions(t, handoffCommand(t, "ls", "--config", path).ends(0), "memfd", "120.6 KiB", fmt.Sprint(receiver.PID()), dead)
	removed := decode[struct{ Stale []inventory.Leftover }](t, handoffCommand(t, "gc", "--json", "--config", path).ends(0)).Stale
	if left, _ := filepath.Glob(filepath.Join(base, "*", "*")); !slices.Contains(removed, inventory.Leftover{Path: dead, Bytes: 10}) || len(left) != 3 {
		t.Errorf("gc removed %v, and left %q", removed, left)
	}

	var kinds []string
	for _, s := range decode[inventory.Listing](t, handoffCommand(t, "ls", "--json", "--config", path).ends(0)).Segments {
		holds := func(pid int) bool {
			return slices.ContainsFunc(s.Holders, func(h inventory.Holder) bool { return h.PID == pid })
		}
		if s.Bytes == size && holds(os.Getpid()) && holds(receiver.PID()) {
			kinds = append(kinds, s.Kind)
		}
	}
	if slices.Sort(kinds); !slices.Equal(kinds, []string{"file", "memfd"}) {
		t.Errorf("the segments that both processes hold are %q", kinds)
	}
}
