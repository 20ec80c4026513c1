package main

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/handoff/handoff/internal/bench"
	"github.com/handoff/handoff/internal/doctor"
	"github.com/handoff/handoff/internal/testenv"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	ok(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestDoctor(t *testing.T) {
	mentions(t, handoffCommand(t, "doctor").ends(0), "strategy file_system", "unavailable", "memory of")

	testenv.NotOnWindows(t, "the rest is about file_system's directory")
	missing := testenv.WriteFile(t, "my.toml", "strategy = 'file_system'\nmax_memory = '1000TiB'\nstrategies.file_system.dir = 'gone'")
	found := make(map[string]doctor.Check)
	for _, c := range decode[struct{ Checks []doctor.Check }](t, handoffCommand(t, "doctor", "--json", "--config", missing).ends(exitFailure)).Checks {
		found[c.Name] = c
	}
	mentions(t, found["configuration"], doctor.Problem)
	mentions(t, found["strategy file_system"], doctor.Warning, "set dir")
	mentions(t, found["directory"], doctor.Warning, filepath.Join(filepath.Dir(missing), "gone"), "--shm-size")
	mentions(t, found["memory of the machine"], doctor.Warning, "lower max_memory")
	mentions(t, found["reaper"], doctor.OK)
}

func TestBenchReportsFiguresAndComparisons(t *testing.T) {
	r := decode[bench.Report](t, handoffCommand(t, "bench", "--run", "spin = 0", "--rounds", "1", "--json").ends(0))
	if len(r.Figures) != 2 || len(r.Comparisons) != 1 || r.Comparisons[0].Value != r.Figures[0].Nanoseconds/r.Figures[1].Nanoseconds {
		t.Errorf("the report is %+v", r)
	}
	handoffCommand(t, "bench", "--run", "nothing").ends(exitUsage, "no work")
}

// Scripts depend on these. A release may add to them.
func TestCommandsAndFlagsStay(t *testing.T) {
	mentions(t, handoffCommand(t, "--version").ends(0), "handoff version ")
	for name, flags := range map[string][]string{
		"send": {"wait"}, "recv": {}, "config": {}, "conform": {"run", "seed", "json", "junit", "soak"},
		"bench": {"run", "rounds", "json"}, "doctor": {"json"}, "ls": {"json"}, "gc": {"dry-run", "json"},
	} {
		cmd, _, err := rootCommand().Find([]string{name})
		ok(t, err)
		for _, flag := range append(flags, "config", "strategy") {
			if cmd.Flag(flag) == nil {
				t.Errorf("handoff %s has lost --%s", name, flag)
			}
		}
	}
}
