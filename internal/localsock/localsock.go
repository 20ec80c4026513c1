// Package localsock connects processes of one host, and tells who is at the
// other end: over Unix stream sockets, or named pipes on Windows.
//
// A connection is an *os.File with working deadlines. An endpoint is a path;
// on Linux, one that starts with '@' is abstract.
package localsock

import (
	"context"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/fault"
)

var errInUse = fault.New(fs.ErrExist, "another process is listening there already")

var bareName = regexp.MustCompile(`^[^\x00-\x1f\x7f]{1,64}$`)

// Endpoint returns the endpoint for a name that a user gave: a path if it has a
// separator in it, and otherwise a bare name, private to this user.
func Endpoint(name string) (string, error) {
	if strings.ContainsAny(name, "/"+string(os.PathSeparator)) && !strings.ContainsRune(name, 0) {
		return pathEndpoint(name)
	}
	if len(name) > 64 || !bareName.MatchString(name) {
		return "", fault.Invalid("a name has 1 to 64 bytes and no control characters")
	}
	return bareEndpoint(name)
}

// Interrupt fails all I/O on conn from the moment that ctx ends, until stop is
// called.
func Interrupt(ctx context.Context, conn *os.File) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
}

// backOff waits before another try at something that the OS offers no way to
// wait for. It returns early, with the error of ctx, if that ends.
func backOff(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(2 * time.Millisecond):
		return nil
	}
}
