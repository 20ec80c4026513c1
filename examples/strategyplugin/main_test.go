package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
	"github.com/handoff/handoff/internal/testenv"
	"github.com/handoff/handoff/registry"
	"github.com/handoff/handoff/strategy"
)

func TestMain(m *testing.M) {
	conformance.ServeIfChild()
	if len(os.Args) > 1 && os.Args[1] == "-quota-mib" {
		main()
	}
	os.Exit(m.Run())
}

func usingPlugin(t *testing.T, args ...string) config.Config {
	command := append([]string{testenv.PublicSelf(t)}, args...)
	return config.Config{Strategy: []string{"quota"}, Plugins: map[string]map[string]any{"quota": {"command": command}}}
}

func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("with a plugin for each process, the suite takes minutes under Wine or the race detector")
	}
	conformance.Test(t, usingPlugin(t, "-quota-mib", "8192"))
}

func TestQuotaAndLog(t *testing.T) {
	ctx, path := testenv.Context(t), filepath.Join(testenv.TempDir(t), "audit.log")
	s, err := registry.Open(usingPlugin(t, "-quota-mib", "1", "-log", path))
	testenv.OK(t, err)
	defer s.Close()
	for range 2 { // the second time with what the first gave back
		all, err := s.Create(ctx, 1<<20, strategy.ReadOnly)
		testenv.OK(t, err)
		_, err = s.Create(ctx, 1, strategy.ReadOnly)
		testenv.Want(t, err, strategy.ErrNoSpace)
		testenv.OK(t, s.Release(all))
	}
	log, err := os.ReadFile(path)
	testenv.OK(t, err)
	testenv.Mentions(t, string(log), "msg=create", "raise -quota-mib", "msg=release", "bytes=1048576")
}
