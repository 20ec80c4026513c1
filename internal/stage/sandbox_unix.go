//go:build unix

package stage

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// AsStranger starts a player as a second user.
var AsStranger = Setting{"a second user", func(cmd *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return errors.New("only root can become one")
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Stranger, Gid: Stranger}
	return nil
}}

// LimitDescriptors lowers this process's limit.
func LimitDescriptors(limit uint16) error {
	var r syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &r); err != nil {
		return err
	}
	assign(&r.Cur, limit)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &r)
}

// The type of a limit depends on the OS.
func assign[T int64 | uint64](to *T, value uint16) { *to = T(value) }
