//go:build unix

package actor

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(leader *os.Process) {
	if leader.Signal(syscall.Signal(0)) == nil { // not yet waited for, so the ID is still its own
		_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	}
}
