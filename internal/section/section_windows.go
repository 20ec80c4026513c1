package section

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/inbox"
	"github.com/handoff/handoff/internal/mapping"
	"github.com/handoff/handoff/internal/sysmem"
	"github.com/handoff/handoff/internal/winapi"
	"github.com/handoff/handoff/strategy"
)

const (
	sectionQuery = 0x1
	secCommit    = 0x8000000
)

// A section is a bare handle, so that no finalizer ever closes it.
type section struct {
	handle windows.Handle
	token  string // "" if the section has no name
}

func (s section) Close() error { return windows.Close(s.handle) }

func (s section) Dup() (uintptr, error) {
	var h windows.Handle
	self := windows.CurrentProcess()
	if err := windows.DuplicateHandle(self, s.handle, self, &h, 0, false, windows.DUPLICATE_SAME_ACCESS); err != nil {
		return 0, fault.OS("DuplicateHandle", err)
	}
	return uintptr(h), nil
}

func (s section) Map(size int, access strategy.Access) ([]byte, error) {
	return mapping.Map(s.handle, size, access)
}

// rights are those of an importer's handle.
func rights(access strategy.Access) uint32 { return mapping.Rights(access) | sectionQuery }

// label is the end of a section's name. Windows knows a size only to the page,
// so the name records the exact one: a false claim names nothing.
func label(token string, o inbox.Offer) string {
	return fmt.Sprintf("%s-%d-%d", token, o.Size, o.Access)
}

func name(token string, o inbox.Offer) *uint16 {
	return windows.StringToUTF16Ptr(`Local\handoff-` + label(token, o))
}

// create makes a section, with a name unless token is "". The creator's handle
// has every right. Anyone else gets at most what the DACL grants or what the
// handle that it duplicates has.
func create(token string, o inbox.Offer) (section, error) {
	if err := sysmem.Admit(o.Size); err != nil {
		return section{}, err
	}
	self, err := winapi.Self()
	if err != nil {
		return section{}, fault.OS("read this process's token", err)
	}
	sddl, objectName := "D:P", (*uint16)(nil)
	if token != "" {
		sddl, objectName = fmt.Sprintf("O:%sD:P(A;;%#x;;;%[1]s)", self.SID, rights(o.Access)), name(token, o)
	}
	security, err := winapi.Security(sddl)
	if err != nil {
		return section{}, fault.OS("describe who may open the section", err)
	}
	size := uint64(max(o.Size, 1)) // no section is empty
	h, err := windows.CreateFileMapping(windows.InvalidHandle, security, windows.PAGE_READWRITE|secCommit, uint32(size>>32), uint32(size), objectName)
	if err != nil {
		if h != 0 { // the name exists, and this is somebody else's section
			_ = windows.Close(h)
		}
		return section{}, fault.OS("CreateFileMapping", err)
	}
	return section{h, token}, nil
}

func openNamed(token string, o inbox.Offer) (section, error) {
	h, err := winapi.OpenFileMapping(name(token, o), rights(o.Access)|windows.READ_CONTROL)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return section{}, fault.New(strategy.ErrGone, "no section has that name: all have released it, or it is in another logon session")
	case errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return section{}, fault.New(fs.ErrPermission, "the section belongs to another user, or to a process at another elevation")
	case err != nil:
		return section{}, fault.OS("OpenFileMapping", err)
	}
	return checked(section{h, token}, o.Size)
}

// checked returns s if it is as offered, and closes it otherwise.
func checked(s section, size int) (section, error) {
	attributes, actual, err := winapi.QuerySection(s.handle)
	switch slack := actual - int64(max(size, 1)); {
	case err != nil || attributes != secCommit:
		err = fault.Invalid("the handle is not of a committed section that the paging file backs")
	case slack < 0 || slack >= int64(os.Getpagesize()):
		err = fault.Invalid("the section has %d bytes, not the %d claimed", actual, size)
	case s.token != "":
		err = checkOwner(s.handle)
	}
	if err != nil {
		return section{}, errors.Join(err, s.Close())
	}
	return s, nil
}

func checkOwner(h windows.Handle) error {
	descriptor, err := windows.GetSecurityInfo(h, windows.SE_KERNEL_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return fault.OS("read the section's owner", err)
	}
	owner, _, err := descriptor.Owner()
	if self, selfErr := winapi.Self(); err != nil || selfErr != nil || owner == nil || owner.String() != self.SID {
		return fault.New(fs.ErrPermission, "the section belongs to another user")
	}
	return nil
}
