package mapping

import "golang.org/x/sys/unix"

// allocate relies on being called for consecutive ranges: F_PREALLOCATE counts
// from the end of what is allocated already.
func allocate(fd int, offset, length int64) error {
	store := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: length}
	if err := unix.FcntlFstore(uintptr(fd), unix.F_PREALLOCATE, &store); err != nil {
		return err
	}
	return unix.Ftruncate(fd, offset+length)
}
