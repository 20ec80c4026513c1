//go:build unix

package procgroup

import (
	"os"
	"syscall"
)

// Own returns the attributes for such a child.
func Own() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Kill kills the child and its group.
func Kill(leader *os.Process) {
	if leader.Signal(syscall.Signal(0)) == nil { // not yet waited for, so the ID is still its own
		_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
		_ = leader.Kill() // it may have left the group
	}
}
