package localsock

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
	"github.com/handoff/handoff/strategy"
)

// PipePrefix starts the name of every pipe on this host.
const PipePrefix = `\\.\pipe\`

// Windows ignores letter case in the name of a pipe, and tidies it like a path.
var plainName = regexp.MustCompile(`^[a-z0-9_-]+$`)

func bareEndpoint(name string) (string, error) {
	self, err := winapi.Self()
	if !plainName.MatchString(name) {
		name = fmt.Sprintf("#%x", sha256.Sum256([]byte(name)))
	}
	return PipePrefix + "handoff-" + self.SID + "-" + name, err
}

// pathEndpoint lets a file's path stand for a pipe, so that one name works on
// every OS. No file is made, and no other host is ever contacted.
func pathEndpoint(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path = strings.ToLower(path); !strings.HasPrefix(path, PipePrefix) {
		return bareEndpoint(path)
	}
	if len(path+markSuffix) > 256 {
		return "", fault.Invalid("the pipe's name is too long; keep it under 240 characters")
	}
	return path, nil
}

// Dial connects to endpoint, if this user listens there. It returns
// strategy.ErrPeerGone at once if nobody does.
func Dial(ctx context.Context, endpoint string, guests []int) (*os.File, error) {
	name := windows.StringToUTF16Ptr(endpoint)
	for {
		// At this level of impersonation the listener cannot act as us.
		h, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING,
			windows.FILE_FLAG_OVERLAPPED|windows.SECURITY_SQOS_PRESENT|windows.SECURITY_IDENTIFICATION, 0)
		busy := errors.Is(err, windows.ERROR_PIPE_BUSY)
		switch {
		case busy && marked(endpoint):
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			_ = winapi.WaitNamedPipe(name, 10) // the next try tells how it went
			continue
		case busy, errors.Is(err, fs.ErrNotExist):
			return nil, fault.New(strategy.ErrPeerGone, "nobody is listening")
		case errors.Is(err, windows.ERROR_ACCESS_DENIED):
			return nil, fault.New(fs.ErrPermission, "the pipe belongs to another user, or to a process at another elevation")
		case err != nil:
			return nil, fault.OS("open the pipe", err)
		}
		conn := os.NewFile(uintptr(h), "pipe")
		if err := checkPeer(conn, guests); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
}

// HungUp reports whether a write failed because the peer had closed its end.
func HungUp(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE) ||
		errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED)
}
