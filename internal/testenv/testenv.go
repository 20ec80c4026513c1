// Package testenv holds what the tests of several packages share.
package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/handoff/handoff/internal/probe"
	"github.com/handoff/handoff/internal/tree"
)

// Patience is how long something that should happen at once may take. Only a
// failing test waits that long.
const Patience = 60 * time.Second

// Context ends with the test, or when Patience runs out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until holds does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// OK ends the test unless err is nil.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Want ends the test unless err matches all of kinds.
func Want(t testing.TB, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Fatalf("the error is %v; want one that matches %q", err, kind)
		}
	}
}

// Name returns a name to listen at that nothing else has.
func Name() string { return "test-" + rand.Text() }

// TempDir is t.TempDir with a path short enough for sockets, and with a
// clean-up that works under Wine.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "ht")
	OK(t, err)
	t.Cleanup(func() { OK(t, tree.Remove(dir)) })
	return dir
}

// NeedProbes skips the test where processes cannot be measured.
func NeedProbes(t testing.TB) {
	t.Helper()
	if _, err := probe.Inspect(os.Getpid()); errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
}

// NotOnWindows skips the test there.
func NotOnWindows(t testing.TB, reason string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip(reason)
	}
}

// A Group runs subtests four at a time, however few CPUs there are.
type Group struct {
	sync.WaitGroup
	slots chan struct{}
}

// Run starts a subtest. The test must call Wait before it returns.
func (g *Group) Run(t *testing.T, name string, test func(*testing.T)) {
	if g.slots == nil {
		g.slots = make(chan struct{}, 4)
	}
	g.slots <- struct{}{}
	g.Go(func() {
		defer func() { <-g.slots }()
		t.Run(name, test)
	})
}

// SeedRapid makes property tests quick and repeatable, unless the command line
// sets -rapid.seed or -rapid.checks.
func SeedRapid(checks int) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"}
	flag.Visit(func(f *flag.Flag) { delete(defaults, f.Name) })
	for name, value := range defaults {
		_ = flag.Lookup(name).Value.Set(value)
	}
}

// Mentions ends the test unless v, as text, has all of words.
func Mentions(t testing.TB, v any, words ...string) {
	t.Helper()
	for _, word := range words {
		if text := fmt.Sprint(v); !strings.Contains(text, word) {
			t.Fatalf("%q does not mention %q", text, word)
		}
	}
}

// WriteFile writes a file in a new directory, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), name)
	OK(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
