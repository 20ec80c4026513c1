package winapi

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32 = windows.NewLazySystemDLL("kernel32.dll")
	ntdll    = windows.NewLazySystemDLL("ntdll.dll")

	globalMemoryStatusEx = kernel32.NewProc("GlobalMemoryStatusEx")
	openFileMapping      = kernel32.NewProc("OpenFileMappingW")
	waitNamedPipe        = kernel32.NewProc("WaitNamedPipeW")
	ntQuerySection       = ntdll.NewProc("NtQuerySection")
)

// Memory returns the machine's physical memory, and how much more this process
// can commit.
func Memory() (physical, committable int64, err error) {
	status := struct {
		length, load                 uint32
		totalPhys, availPhys         int64
		totalPageFile, availPageFile int64
		_                            [3]int64
	}{length: 64}
	if ok, _, err := globalMemoryStatusEx.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return 0, 0, err
	}
	return status.totalPhys, status.availPageFile, nil
}

// OpenFileMapping returns a handle that children do not inherit.
func OpenFileMapping(name *uint16, rights uint32) (windows.Handle, error) {
	h, _, err := openFileMapping.Call(uintptr(rights), 0, uintptr(unsafe.Pointer(name)))
	if h == 0 {
		return 0, err
	}
	return windows.Handle(h), nil
}

// WaitNamedPipe waits for an instance of the pipe to be free. The error is
// ERROR_FILE_NOT_FOUND, at once, if the pipe has no instance at all.
func WaitNamedPipe(name *uint16, milliseconds uint32) error {
	if ok, _, err := waitNamedPipe.Call(uintptr(unsafe.Pointer(name)), uintptr(milliseconds)); ok == 0 {
		return err
	}
	return nil
}

// QuerySection returns a section's SEC_ attributes, and its size in whole
// pages. It fails for any other kind of object.
func QuerySection(h windows.Handle) (attributes uint32, size int64, err error) {
	var info struct {
		base       uintptr
		attributes uint32
		size       int64
	}
	const basicInformation = 0
	status, _, _ := ntQuerySection.Call(uintptr(h), basicInformation, uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info), 0)
	if status != 0 {
		return 0, 0, windows.NTStatus(status)
	}
	return info.attributes, info.size, nil
}

// MapView maps the first size bytes of a section.
func MapView(h windows.Handle, rights uint32, size int) ([]byte, error) {
	address, err := windows.MapViewOfFile(h, rights, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil // the view is outside Go's heap
}

// UnmapView undoes MapView.
func UnmapView(mem []byte) error {
	return windows.UnmapViewOfFile(uintptr(unsafe.Pointer(unsafe.SliceData(mem))))
}

// Security returns attributes with the descriptor that sddl spells, for a handle
// that children do not inherit.
func Security(sddl string) (*windows.SecurityAttributes, error) {
	descriptor, err := windows.SecurityDescriptorFromString(sddl)
	attributes := &windows.SecurityAttributes{SecurityDescriptor: descriptor}
	attributes.Length = uint32(unsafe.Sizeof(*attributes))
	return attributes, err
}
