package probe

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/winapi"
)

var family = sync.OnceValues(func() (windows.Handle, error) {
	job, err := winapi.NewDeadlyJob()
	if err == nil {
		err = windows.AssignProcessToJobObject(job, windows.CurrentProcess())
	}
	return job, err
})

// Adopt keeps this process's descendants its own, even when their parents die.
// They end when it does.
func Adopt() error {
	_, err := family()
	return err
}

// Descendants returns the processes started below this one since Adopt.
func Descendants() (list []Process, err error) {
	job, err := family()
	if err != nil {
		return nil, err
	}
	pids, err := winapi.JobProcesses(job)
	for _, pid := range pids {
		if pid != os.Getpid() {
			list = append(list, Process{pid, "in this job"})
		}
	}
	return list, err
}

// CPUTime returns how long a process has run.
func CPUTime(pid int) (time.Duration, error) {
	var created, exited, kernel, user windows.Filetime
	err := withProcess(pid, windows.PROCESS_QUERY_LIMITED_INFORMATION, func(h windows.Handle) error {
		return windows.GetProcessTimes(h, &created, &exited, &kernel, &user)
	})
	span := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 + time.Duration(t.LowDateTime)) * 100
	}
	return span(kernel) + span(user), err
}

// Alive reports whether a process has yet to end.
func Alive(pid int) bool {
	event := uint32(windows.WAIT_OBJECT_0)
	_ = withProcess(pid, windows.SYNCHRONIZE, func(h windows.Handle) (err error) {
		event, err = windows.WaitForSingleObject(h, 0)
		return err
	})
	return event == uint32(windows.WAIT_TIMEOUT)
}

// Stop suspends every thread of a process.
func Stop(_ context.Context, pid int) error {
	return withProcess(pid, windows.PROCESS_SUSPEND_RESUME, winapi.SuspendProcess)
}

// Continue lets a stopped process run again.
func Continue(pid int) error {
	return withProcess(pid, windows.PROCESS_SUSPEND_RESUME, winapi.ResumeProcess)
}

// Kill kills a process. It does not wait.
func Kill(pid int) error {
	return withProcess(pid, windows.PROCESS_TERMINATE, func(h windows.Handle) error { return windows.TerminateProcess(h, 1) })
}

// Reap does nothing: Windows has no zombies.
func Reap() {}

func withProcess(pid int, rights uint32, use func(windows.Handle) error) error {
	h, err := windows.OpenProcess(rights, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.Close(h)
	return use(h)
}
