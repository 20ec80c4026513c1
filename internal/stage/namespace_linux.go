package stage

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/handoff/handoff/internal/sysmem"
)

// Settings that start a player in a namespace of its own.
var (
	OwnMounts  = namespace("a mount namespace", unix.CLONE_NEWNS)
	OwnPIDs    = namespace("a PID namespace", unix.CLONE_NEWPID)
	OwnNetwork = namespace("a network namespace", unix.CLONE_NEWNET)
)

func namespace(name string, flag uintptr) Setting {
	return Setting{name, func(cmd *exec.Cmd) error {
		attr := cmd.SysProcAttr
		attr.Cloneflags |= flag
		if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 { // the same user, with power over its own namespace
			attr.Cloneflags |= unix.CLONE_NEWUSER
			attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
			attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
			attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
		}
		if flag == unix.CLONE_NEWNS {
			cmd.Env = append(cmd.Env, mountsEnv+"="+mountNamespace())
		}
		return nil
	}}
}

// mountsEnv names the director's mount namespace, in which nothing is mounted.
const mountsEnv = "HANDOFF_OUTER_MOUNTS"

func mountNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/mnt")
	return name
}

func mount(v Volume) error {
	if outer := os.Getenv(mountsEnv); outer == "" || outer == mountNamespace() {
		return errors.New("this process has no mount namespace of its own")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for i := len(v.Dirs) - 1; i >= 0; i-- { // the first may be inside a later one
		if err := errors.Join(os.MkdirAll(v.Dirs[i], 0o700), unix.Mount("tmpfs", v.Dirs[i], "tmpfs", 0, fmt.Sprint("size=", v.Size))); err != nil {
			return err
		}
	}
	for _, dir := range v.Dirs {
		if v.ReadOnly {
			if err := unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// LimitMemory moves p to a new cgroup, below the one that it is in.
func (p *Player) LimitMemory(limit int) {
	const needs = "a memory cgroup of its own"
	parent, limitFile := sysmem.Cgroup()
	if parent == "" {
		p.stage.Need(needs, errors.New("no memory controller is mounted"))
	}
	dir, err := os.MkdirTemp(parent, "handoff-conform-")
	p.stage.Need(needs, err)
	p.stage.Cleanup(func() { _ = os.Remove(dir) })
	p.stage.Need(needs, os.WriteFile(filepath.Join(dir, limitFile), []byte(strconv.Itoa(limit)), 0))
	p.stage.Need(needs, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(p.PID())), 0))
}
