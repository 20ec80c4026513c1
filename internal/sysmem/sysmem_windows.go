package sysmem

import (
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/winapi"
)

// Bounds returns the machine's memory. What can still be committed counts as
// free, since a section is charged in full when it is created.
func Bounds() []Bound {
	physical, committable, err := winapi.Memory()
	if err != nil {
		return nil
	}
	return []Bound{{"the machine", physical, committable, fault.CommitRemedy}}
}
