package external_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/actor"
	"github.com/handoff/handoff/internal/pattern"
	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategies/external"
	"github.com/handoff/handoff/strategy"
)

// The whole conformance suite runs on examples/strategyplugin. These tests add
// what goes wrong only with plugins.

var ok = testenv.OK

func TestMain(m *testing.M) {
	actor.ServeIfChild()
	if len(os.Args) == 4 && os.Args[1] == "plugin" {
		play(os.Args[2], os.Args[3])
	}
	goleak.VerifyTestMain(m)
}

// play is a plugin that writes its process ID in dir, and keeps its files there.
func play(role, dir string) {
	_ = os.WriteFile(filepath.Join(dir, "pid"), fmt.Append(nil, os.Getpid()), 0o600)
	switch role {
	case "crashes":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(3)
	case "chatty":
		fmt.Println("Welcome!")
		fallthrough
	case "silent":
		time.Sleep(time.Hour)
	}
	external.Serve(func(s registry.Settings) (strategy.Strategy, error) {
		if role == "refuses" {
			return nil, fmt.Errorf("no licence: %w", errors.ErrUnsupported)
		}
		inner, err := registry.Open(config.Config{
			Strategy: []string{"file_system"}, Lease: s.Lease, Strategies: map[string]map[string]any{"file_system": {"dir": dir}},
		})
		if role == "opaque" {
			return opaque{inner}, err
		}
		return inner, err
	})
}

// An opaque strategy's segments are not Backed.
type opaque struct{ strategy.Strategy }

func (o opaque) Create(ctx context.Context, size int, a strategy.Access) (strategy.Segment, error) {
	seg, err := o.Strategy.Create(ctx, size, a)
	return struct{ strategy.Segment }{seg}, err
}

func openCommand(command ...string) (strategy.Strategy, error) {
	return registry.Open(config.Config{Strategy: []string{"mine"}, Plugins: map[string]map[string]any{"mine": {"command": command}}})
}

func openRole(role, dir string) (strategy.Strategy, error) {
	self, _ := os.Executable()
	return openCommand(self, "plugin", role, dir)
}

func pidIn(t *testing.T, dir string) int {
	text, err := os.ReadFile(filepath.Join(dir, "pid"))
	ok(t, err)
	pid, err := strconv.Atoi(string(text))
	ok(t, err)
	return pid
}

func start(t *testing.T, role string) (strategy.Strategy, int) {
	dir := testenv.TempDir(t)
	s, err := openRole(role, dir)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s, pidIn(t, dir)
}

func TestBadProgramsAreDiagnosed(t *testing.T) {
	_, err := openCommand("./no-such-plugin", "x")
	testenv.Mentions(t, err, "mine", "no-such-plugin", "correct the command")

	usual := *external.StartTime
	defer func() { *external.StartTime = usual }()
	for role, words := range map[string][]string{
		"crashes": {"ended at once", "out of cheese"},
		"chatty":  {"Welcome!", "external.Serve"},
		"silent":  {"said nothing", "external.Serve"},
		"refuses": {"no licence"},
	} {
		if *external.StartTime = usual; role == "silent" {
			*external.StartTime = 200 * time.Millisecond
		}
		_, err := openRole(role, testenv.TempDir(t))
		testenv.Mentions(t, err, append(words, role)...)
	}
}

func TestSegmentsMustBeBacked(t *testing.T) {
	s, _ := start(t, "opaque")
	_, err := s.Create(t.Context(), 1, strategy.ReadOnly)
	testenv.Want(t, err, errors.ErrUnsupported)
	testenv.Mentions(t, err, "strategy.Backed")
}

func TestSegmentsOutliveThePlugin(t *testing.T) {
	ctx := testenv.Context(t)
	s, pid := start(t, "sound")
	created, err := s.Create(ctx, 5000, strategy.ReadOnly)
	ok(t, err)
	h, err := s.Export(ctx, created, s.Address())
	ok(t, err)
	imported, err := s.Import(ctx, h)
	ok(t, err)

	ok(t, probe.Kill(pid))
	testenv.Eventually(t, "the plugin has ended", func() bool { return !probe.Alive(pid) })
	_, createErr := s.Create(ctx, 1, strategy.ReadOnly)
	_, exportErr := s.Export(ctx, created, s.Address())
	_, importErr := s.Import(ctx, h)
	for _, err := range []error{createErr, exportErr, importErr} {
		testenv.Want(t, err, strategy.ErrPeerGone)
	}
	ok(t, errors.Join(pattern.Fill(created.Bytes(), 1), pattern.Check(imported.Bytes(), 1), s.Release(created), s.Release(imported)))
}

func TestImportThatGaveUpOnAStoppedPluginLosesNothing(t *testing.T) {
	ctx := testenv.Context(t)
	s, pid := start(t, "sound")
	seg, err := s.Create(ctx, 1, strategy.ReadOnly)
	ok(t, err)
	h, err := s.Export(ctx, seg, s.Address())
	ok(t, errors.Join(err, s.Release(seg), probe.Stop(ctx, pid)))
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	_, err = s.Import(brief, h)
	ok(t, probe.Continue(pid))
	testenv.Want(t, err, context.DeadlineExceeded)
	seg, err = s.Import(ctx, h)
	ok(t, err)
	ok(t, s.Release(seg))
}

var hold = actor.Define("hold", func(ctx context.Context, dir string) (actor.None, error) {
	s, err := openRole("sound", dir)
	if err == nil {
		_, err = s.Create(ctx, 1<<20, strategy.ReadOnly)
	}
	return actor.None{}, err
})

func TestPluginCleansUpAfterItsHost(t *testing.T) {
	ctx, dir := testenv.Context(t), testenv.TempDir(t)
	host, err := actor.Start(ctx)
	ok(t, err)
	defer host.Kill()
	_, err = hold.Call(ctx, host, dir)
	ok(t, err)
	testenv.Orphan(t, host.PID(), pidIn(t, dir))
	if left, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}
