package winapi

import (
	"errors"
	"iter"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	ntSuspendProcess = ntdll.NewProc("NtSuspendProcess")
	ntResumeProcess  = ntdll.NewProc("NtResumeProcess")
)

// SuspendProcess suspends every thread of a process.
func SuspendProcess(process windows.Handle) error { return ntCall(ntSuspendProcess, process) }

// ResumeProcess undoes SuspendProcess.
func ResumeProcess(process windows.Handle) error { return ntCall(ntResumeProcess, process) }

func ntCall(proc *windows.LazyProc, h windows.Handle) error {
	if status, _, _ := proc.Call(uintptr(h)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// pin keeps what p points to from moving with the stack, for a function that
// takes its address as a uintptr.
func pin(p any) (unpin func()) {
	pinner := new(runtime.Pinner)
	pinner.Pin(p)
	return pinner.Unpin
}

// NewDeadlyJob returns a job whose processes end when its handle is closed.
func NewDeadlyJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	defer pin(&limits)()
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return 0, errors.Join(err, windows.Close(job))
	}
	return job, nil
}

// JobProcesses returns the IDs of the processes in a job.
func JobProcesses(job windows.Handle) (pids []int, err error) {
	var list struct {
		assigned, listed uint32
		pids             [1024]uintptr
	}
	defer pin(&list)()
	err = windows.QueryInformationJobObject(job, windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), nil)
	for _, pid := range list.pids[:list.listed] {
		pids = append(pids, int(pid))
	}
	return pids, err
}

// A HandleEntry is a SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX.
type HandleEntry struct {
	_, pid     uintptr
	Value      windows.Handle
	_          uint32
	_, Type    uint16
	Attributes uint32
	_          uint32
}

// Handles returns a process's entries in the system's handle table.
func Handles(pid int) (entries []HandleEntry, err error) {
	const word = int(unsafe.Sizeof(uintptr(0)))
	for words := 1 << 14; ; words *= 4 {
		table := make([]uintptr, words) // a count, a spare word, and the entries
		err := windows.NtQuerySystemInformation(windows.SystemExtendedHandleInformation, unsafe.Pointer(&table[0]), uint32(words*word), nil)
		if errors.Is(err, windows.STATUS_INFO_LENGTH_MISMATCH) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, entry := range unsafe.Slice((*HandleEntry)(unsafe.Pointer(&table[2])), table[0]) {
			if entry.pid == uintptr(pid) {
				entries = append(entries, entry)
			}
		}
		return entries, nil
	}
}

// QueryRegion describes the pages from addr on that are all alike.
func QueryRegion(process windows.Handle, addr uintptr) (region windows.MemoryBasicInformation, err error) {
	err = windows.VirtualQueryEx(process, addr, &region, unsafe.Sizeof(region))
	return region, err
}

// Views yields the address and size of each view that a process has mapped.
func Views(process windows.Handle) iter.Seq2[uintptr, int64] {
	const memMapped = 0x40000
	return func(yield func(uintptr, int64) bool) {
		for addr := uintptr(0); ; {
			region, err := QueryRegion(process, addr)
			if err != nil { // the end of the address space
				return
			}
			if region.Type == memMapped && region.BaseAddress == region.AllocationBase && !yield(region.BaseAddress, int64(region.RegionSize)) {
				return
			}
			addr = region.BaseAddress + region.RegionSize
		}
	}
}
