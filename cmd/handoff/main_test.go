package main

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) { testenv.MainOr(m, main) }

var (
	ok       = testenv.OK
	mentions = testenv.Mentions
)

// A command is a run of handoff in a process of its own.
type command struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func handoffCommand(t *testing.T, args ...string) *command {
	c := &command{Cmd: testenv.MainCommand(t, args...), t: t}
	c.Env = append(c.Env, "HANDOFF_CONFIG=", "HANDOFF_STRATEGY=")
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	return c
}

func (c *command) start() *command {
	c.t.Helper()
	ok(c.t, c.Start())
	return c
}

// ends waits for the exit code, and for words on stderr. It returns stdout.
func (c *command) ends(code int, words ...string) string {
	c.t.Helper()
	if c.Process == nil {
		c.start()
	}
	if _ = c.Wait(); c.ProcessState.ExitCode() != code {
		c.t.Fatalf("handoff %q: %v, want exit code %d\n%s%s", c.Args[1:], c.ProcessState, code, &c.stdout, &c.stderr)
	}
	mentions(c.t, &c.stderr, words...)
	return c.stdout.String()
}

func TestBadUsageExitsWith2(t *testing.T) {
	misspelt := testenv.WriteFile(t, "my.toml", "leese = '1m'")
	for word, args := range map[string][]string{
		"name a command":  {},
		"unknown command": {"sned"},
		"unknown flag":    {"config", "--bogus"},
		"arg":             {"recv"},
		"64 bytes":        {"recv", strings.Repeat("n", 65)},
		`"lease"`:         {"send", "name", "--config", misspelt},
		"missing.toml":    {"config", "--config", "missing.toml"},
		`"file_system"`:   {"config", "--strategy", "file_sistem"},
		"no case":         {"conform", "--run", "nothing-has-this-name"},
		"--run":           {"conform", "--run", "("},
		"--soak":          {"conform", "--soak", "0"},
	} {
		if out := handoffCommand(t, args...).ends(exitUsage, word); out != "" {
			t.Errorf("handoff %q printed %q", args, out)
		}
	}
}

func TestConfigPrintsWhatIsInEffect(t *testing.T) {
	c := handoffCommand(t, "config", "--strategy", "FileSystem")
	c.Env = append(c.Env, "HANDOFF_STRATEGY=fd", "HANDOFF_CONFIG="+testenv.WriteFile(t, "my.toml", "max_memory = '3 MB'"))
	cfg, err := config.Parse([]byte(c.ends(0)))
	ok(t, err)
	if cfg.Strategy[0] != "file_system" || cfg.MaxMemory != 3e6 {
		t.Errorf("it printed %+v", cfg)
	}
}
