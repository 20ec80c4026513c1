//go:build unix

package loader_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/loader"
)

// A terminal sends Ctrl-C to a whole process group.
func TestWorkersAreOutOfReachOfCtrlC(t *testing.T) {
	worker := collect(t, start(t, config.Config{}, loader.Options{Workers: 1}), plain(1))[0].number
	if group, err := unix.Getpgid(worker); err != nil || group != worker {
		t.Errorf("worker %d is in group %d (%v)", worker, group, err)
	}
}
