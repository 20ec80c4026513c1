package testenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/handoff/handoff/internal/probe"
)

const mainEnv = "HANDOFF_TEST_MAIN"

// MainOr is the TestMain of a program. It calls main in a process that
// MainCommand started, and in that one's children, and otherwise runs the tests.
func MainOr(m *testing.M, main func()) {
	if os.Getenv(mainEnv) == "" {
		os.Exit(m.Run())
	}
	main()
	os.Exit(0)
}

// MainCommand returns a command that runs the program under test. It is killed
// when the test ends.
func MainCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	OK(t, err)
	cmd := exec.CommandContext(Context(t), self, args...)
	cmd.Env = append(os.Environ(), mainEnv+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// RunMain runs the program under test, which must succeed, and returns all that
// it printed.
func RunMain(t testing.TB, args ...string) string {
	t.Helper()
	out, err := MainCommand(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// Orphan kills parent, and no other process, and waits until children have ended.
func Orphan(t testing.TB, parent int, children ...int) {
	t.Helper()
	if len(children) == 0 || slices.ContainsFunc(children, func(pid int) bool { return !probe.Alive(pid) }) {
		t.Fatalf("not all of the children %v are running", children)
	}
	OK(t, probe.Kill(parent))
	Eventually(t, "the children have ended", func() bool { return !slices.ContainsFunc(children, probe.Alive) })
}

// PublicSelf returns a path by which any user can run this test binary.
func PublicSelf(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	OK(t, err)
	if os.Geteuid() != 0 { // only root can become another user
		return self
	}
	program, err := os.ReadFile(self)
	OK(t, err)
	dir := TempDir(t)
	path := filepath.Join(dir, filepath.Base(self))
	OK(t, errors.Join(os.Chmod(dir, 0o755), os.WriteFile(path, program, 0o755)))
	return path
}

// AsMain makes cmd, a run of the test binary, one of the program under test.
func AsMain(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, mainEnv+"=1") }
