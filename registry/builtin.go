package registry

import (
	"errors"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/spelling"
	"github.com/handoff/handoff/strategies/fd"
	"github.com/handoff/handoff/strategies/filesystem"
	"github.com/handoff/handoff/strategies/winmapping"
	"github.com/handoff/handoff/strategy"
)

func init() {
	Register(spelling.FileDescriptor, openFileDescriptor)
	Register(spelling.FileSystem, openFileSystem)
	Register(spelling.WinMapping, openWinMapping)
}

type fileDescriptorTable struct {
	SocketDir string `toml:"socket_dir"`
}

func openFileDescriptor(s Settings) (strategy.Strategy, error) {
	var table fileDescriptorTable
	if err := s.Decode(&table); err != nil {
		return nil, err
	}
	return fd.Open(fd.Options{Lease: s.Lease, AllowUIDs: s.AllowUIDs, SocketDir: s.Path(table.SocketDir)})
}

type fileSystemTable struct {
	Dir string `toml:"dir"`
}

func openFileSystem(s Settings) (strategy.Strategy, error) {
	var table fileSystemTable
	if err := errors.Join(s.Decode(&table), refuseGuests(spelling.FileSystem, s)); err != nil {
		return nil, err
	}
	return filesystem.Open(filesystem.Options{Lease: s.Lease, Dir: s.Path(table.Dir)})
}

func openWinMapping(s Settings) (strategy.Strategy, error) {
	if err := refuseGuests(spelling.WinMapping, s); err != nil {
		return nil, err
	}
	return winmapping.Open(winmapping.Options{Lease: s.Lease})
}

func refuseGuests(name string, s Settings) error {
	if len(s.AllowUIDs) > 0 {
		return fault.New(errors.ErrUnsupported, "%s: open: only file_descriptor supports allow_uids", name)
	}
	return nil
}
