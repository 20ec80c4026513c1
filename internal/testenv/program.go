package testenv

import (
	"os"
	"os/exec"
	"testing"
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
