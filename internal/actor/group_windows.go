package actor

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// A Windows process group is only a target for Ctrl-C, and cannot be killed.
func killGroup(leader *os.Process) { _ = leader.Kill() }
