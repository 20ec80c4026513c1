// Package fault builds errors that explain themselves and still match the
// sentinels of package strategy, in this process and across a socket.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"

	"github.com/handoff/handoff/strategy"
)

type kinded struct{ kind, detail error }

func (e *kinded) Error() string   { return e.detail.Error() }
func (e *kinded) Unwrap() []error { return []error{e.kind, e.detail} }

// New is fmt.Errorf for an error that also matches kind.
func New(kind error, format string, args ...any) error {
	return &kinded{kind, fmt.Errorf(format, args...)}
}

// Invalid is New for strategy.ErrInvalid.
func Invalid(format string, args ...any) error {
	return New(strategy.ErrInvalid, format, args...)
}

// OS describes the failure of a system call. If a resource ran out, the error
// matches strategy.ErrNoSpace and gives the remedy.
func OS(call string, err error) error {
	if remedy := exhausted(err); remedy != "" {
		return New(strategy.ErrNoSpace, "%s: %w: %s", call, err, remedy)
	}
	return fmt.Errorf("%s: %w", call, err)
}

// A Status is the kind of an error as it crosses a socket.
type Status uint8

// OK is the status of no error.
const OK Status = 0

const other Status = 1

// kinds is part of the wire format: append only.
var kinds = [...]error{
	2: strategy.ErrInvalid,
	3: strategy.ErrGone,
	4: strategy.ErrPeerGone,
	5: strategy.ErrNoSpace,
	6: errors.ErrUnsupported,
	7: fs.ErrPermission,
}

// MaxText bounds the text that accompanies a Status.
const MaxText = 1024

// Encode turns err into what a peer needs to rebuild it.
func Encode(err error) (Status, string) {
	if err == nil {
		return OK, ""
	}
	text := err.Error()
	text = strings.ToValidUTF8(text[:min(len(text), MaxText)], "")
	if errors.Is(err, strategy.ErrClosed) {
		err = strategy.ErrPeerGone // what our being closed means to the peer
	}
	for status, kind := range kinds {
		if kind != nil && errors.Is(err, kind) {
			return Status(status), text
		}
	}
	return other, text
}

// Decode rebuilds an error that a peer reported.
func Decode(status Status, text string) error {
	if status == OK {
		return nil
	}
	err := fmt.Errorf("the peer says: %s", Printable(text[:min(len(text), MaxText)]))
	if kind := status.Kind(); kind != nil {
		return &kinded{kind, err}
	}
	return err
}

// Kind returns the sentinel that s stands for, or nil.
func (s Status) Kind() error {
	if int(s) < len(kinds) {
		return kinds[s]
	}
	return nil
}

// Printable keeps another process's text from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
