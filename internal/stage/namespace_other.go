//go:build !linux

package stage

import (
	"errors"
	"os/exec"
)

var errLinuxOnly = errors.New("only Linux has them")

// Settings that would start a player in a namespace of its own.
var (
	OwnMounts  = Setting{"namespaces", func(*exec.Cmd) error { return errLinuxOnly }}
	OwnPIDs    = OwnMounts
	OwnNetwork = OwnMounts
)

func mount(Volume) error { return errLinuxOnly }

// LimitMemory skips the case.
func (p *Player) LimitMemory(int) { p.stage.Need("cgroups", errLinuxOnly) }
