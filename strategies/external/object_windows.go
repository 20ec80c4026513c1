package external

import (
	"encoding/binary"
	"io"
	"os"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/localsock"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/strategy"
)

// An object is a handle in the plugin, which stays open until Release.
type object struct {
	conn   *os.File
	theirs windows.Handle
}

// sendObject takes over handle.
func sendObject(conn *os.File, call uint64, handle uintptr) (closeObject func(), err error) {
	closeObject = func() { _ = windows.Close(windows.Handle(handle)) }
	if _, err = conn.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, call), uint64(handle))); err != nil {
		closeObject()
	}
	return closeObject, err
}

func receiveObject(conn *os.File) (call uint64, o object, err error) {
	var data [16]byte
	_, err = io.ReadFull(conn, data[:])
	return binary.LittleEndian.Uint64(data[:]), object{conn, windows.Handle(binary.LittleEndian.Uint64(data[8:]))}, err
}

// mapAs needs no check of the size: Windows refuses a view past a section's end.
func (o object) mapAs(size int, access strategy.Access) ([]byte, error) {
	ours, err := localsock.TakeHandle(o.conn, o.theirs, mapping.Rights(access))
	if err != nil {
		return nil, err
	}
	defer windows.Close(ours)
	return mapping.Map(ours, size, access)
}

func (object) close() {}

// confineSocket has nothing to do: go-plugin uses TCP here.
func confineSocket() (remove func(), err error) { return func() {}, nil }
