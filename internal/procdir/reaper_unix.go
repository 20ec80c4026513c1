//go:build unix

package procdir

import (
	"io"
	"os/exec"
	"syscall"
)

// reaperScript waits for the end of its input, which comes when the owner dies,
// and removes the directory $1. The path is an argument, never script text. It
// ignores the signals that a terminal or service manager sends to everything,
// since those are the deaths that it is there to outlive.
const reaperScript = `trap '' HUP INT QUIT TERM; read _; for _ in 1 2 3 4 5 6 7 8 9; do rm -rf -- "$1" && break; done`

type reaper struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

func shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "handoff-reaper"}, args...)...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	return cmd
}

// CheckReaper returns why no reaper could do its work here, if none could.
func CheckReaper() error { return shell("command -v rm").Run() }

// startReaper returns nil where no shell can run. Sweeps then do the work alone.
func startReaper(path string) *reaper {
	cmd := shell(reaperScript, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a kill of the owner's group
	lifeline, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &reaper{cmd, lifeline}
}

// dismiss ends a reaper whose work the owner has done. It kills rather than
// asks, since the reaper could be stopped.
func (r *reaper) dismiss() {
	if r == nil {
		return
	}
	if r.cmd.Process.Kill() != nil { // the owner has changed its user since
		_ = r.lifeline.Close()
	}
	_ = r.cmd.Wait() // reports the kill
}
