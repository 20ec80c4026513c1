package procgroup

import (
	"os"
	"syscall"
)

// Own returns the attributes for such a child.
func Own() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// Kill kills the child alone: a group here is only a target for Ctrl-C.
func Kill(leader *os.Process) { _ = leader.Kill() }
