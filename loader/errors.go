package loader

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// A TaskError is the error that a task returned, or its panic. It still matches
// [handoff.ErrNoSpace] and the like if the task's error did.
type TaskError struct {
	Index   int
	Message string
	Stack   string // of a panic or exception; otherwise ""

	kind error
}

func (e *TaskError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("loader: task %d: %s\n%s", e.Index, e.Message, e.Stack))
}

func (e *TaskError) Unwrap() error { return e.kind }

// A TimeoutError reports a task that ran past Options.Timeout. Its worker has
// been replaced.
type TimeoutError struct {
	Index, Worker int
	Timeout       time.Duration
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("loader: task %d: worker %d did not finish it in %v", e.Index, e.Worker, e.Timeout)
}

// A DeathError reports a worker that ended of its own accord, or was killed by
// another program.
type DeathError struct {
	Index       int // of the task that it was running, or -1
	Worker, PID int
	Signal      os.Signal // nil if it exited
	ExitCode    int       // -1 after a signal
	Stderr      string    // the first and last 2 KiB since its start
}

func (e *DeathError) Error() string {
	text := fmt.Sprintf("worker %d (PID %d) exited with code %d", e.Worker, e.PID, e.ExitCode)
	if number, ok := e.Signal.(syscall.Signal); ok {
		text = fmt.Sprintf("worker %d (PID %d) was ended by signal %d (%v)", e.Worker, e.PID, int(number), number)
		if number == syscall.SIGKILL {
			text += ", perhaps for lack of memory"
		}
	}
	if e.Index >= 0 {
		text = fmt.Sprintf("loader: task %d: %s", e.Index, text)
	}
	if stderr := strings.TrimSpace(e.Stderr); stderr != "" {
		text += "; its stderr:\n" + stderr
	}
	return text
}
