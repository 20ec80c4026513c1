package localsock

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
)

// A pipe's name lasts as long as any connection made through it, so it does not
// tell whether anyone listens. A listener therefore also holds a mark: a second
// pipe, of one instance, to which nobody connects.
const markSuffix = "#listening"

const pipeBuffer = 64 << 10

type listener struct {
	endpoint string
	security *windows.SecurityAttributes
	mark     windows.Handle
	quit     windows.Handle // an event

	mu      sync.Mutex     // held throughout accept
	next    windows.Handle // the instance that the next caller gets, or 0
	pending windows.Overlapped
	closed  bool
}

func marked(endpoint string) bool {
	return !errors.Is(winapi.WaitNamedPipe(windows.StringToUTF16Ptr(endpoint+markSuffix), 1), windows.ERROR_FILE_NOT_FOUND)
}

func listen(endpoint string, _ bool) (*listener, error) {
	l := &listener{endpoint: endpoint}
	if err := l.open(); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *listener) open() error {
	self, err := winapi.Self()
	if err == nil {
		l.security, err = winapi.Security(fmt.Sprintf("D:P(A;;GA;;;%s)", self.SID))
	}
	if err != nil {
		return fault.OS("describe who may connect", err)
	}
	if winapi.WaitNamedPipe(windows.StringToUTF16Ptr(l.endpoint), 1) == nil {
		return errInUse // perhaps by a program that keeps no mark
	}
	if l.mark, err = l.createPipe(l.endpoint+markSuffix, windows.FILE_FLAG_FIRST_PIPE_INSTANCE, 1); err != nil {
		return err
	}
	for _, event := range []*windows.Handle{&l.quit, &l.pending.HEvent} {
		if *event, err = windows.CreateEvent(nil, 1, 0, nil); err != nil {
			return fault.OS("CreateEvent", err)
		}
	}
	return l.prepare()
}

func (l *listener) createPipe(name string, flags, instances uint32) (windows.Handle, error) {
	h, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name), windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED|flags,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, instances, pipeBuffer, pipeBuffer, 0, l.security)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_PIPE_BUSY) {
		return 0, errInUse
	} else if err != nil {
		return 0, fault.OS("CreateNamedPipe", err)
	}
	return h, nil
}

func (l *listener) prepare() (err error) {
	if l.next == 0 {
		l.next, err = l.createPipe(l.endpoint, 0, windows.PIPE_UNLIMITED_INSTANCES)
	}
	return err
}

func (l *listener) accept() (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, os.ErrClosed
	}
	if err := l.prepare(); err != nil {
		return nil, err
	}
	err := l.awaitCaller()
	conn := l.next
	l.next = 0
	_ = l.prepare() // before conn can close, so that the name never lapses; the next accept tries again
	if err != nil {
		return nil, errors.Join(err, windows.Close(conn))
	}
	return os.NewFile(uintptr(conn), "pipe"), nil
}

func (l *listener) awaitCaller() error {
	l.pending = windows.Overlapped{HEvent: l.pending.HEvent}
	err := windows.ConnectNamedPipe(l.next, &l.pending)
	if errors.Is(err, windows.ERROR_IO_PENDING) {
		events := []windows.Handle{l.pending.HEvent, l.quit}
		if which, _ := windows.WaitForMultipleObjects(events, false, windows.INFINITE); which != windows.WAIT_OBJECT_0 {
			_ = windows.CancelIoEx(l.next, &l.pending) // fails only if a caller came just now
		}
		err = windows.GetOverlappedResult(l.next, &l.pending, new(uint32), true)
	}
	if errors.Is(err, windows.ERROR_PIPE_CONNECTED) { // the caller came first
		return nil
	}
	return err
}

// replenish has nothing to do, since a process has millions of handles.
func (l *listener) replenish() {}

func (l *listener) close() (err error) {
	_ = windows.SetEvent(l.quit) // fails only if open did, and then nobody waits
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, h := range []windows.Handle{l.next, l.mark, l.quit, l.pending.HEvent} {
		if h != 0 {
			err = errors.Join(err, windows.Close(h))
		}
	}
	return err
}
