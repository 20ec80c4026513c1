//go:build unix

package loader

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

const lifelineVariable = envVariable + "_LIFELINE"

// addLifeline gives the worker a pipe that closes when this process dies. It is
// for languages in which a task can keep all other threads from running. The
// caller must close both ends.
func addLifeline(cmd *exec.Cmd) (theirs, ours *os.File, err error) {
	if theirs, ours, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(theirs.Fd()), &st); err != nil {
		return nil, nil, errors.Join(err, theirs.Close(), ours.Close())
	}
	cmd.ExtraFiles, cmd.Env = []*os.File{theirs}, append(cmd.Env, fmt.Sprint(lifelineVariable, "=3:", st.Ino))
	return theirs, ours, nil
}

// dropLifeline keeps a Go worker's children from inheriting the pipe.
func dropLifeline() {
	var (
		fd    int
		inode uint64
		st    unix.Stat_t
	)
	if _, err := fmt.Sscanf(os.Getenv(lifelineVariable), "%d:%d", &fd, &inode); err == nil && unix.Fstat(fd, &st) == nil && st.Ino == inode {
		unix.CloseOnExec(fd)
	}
	_ = os.Unsetenv(lifelineVariable)
}
