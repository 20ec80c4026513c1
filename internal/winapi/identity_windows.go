package winapi

import (
	"sync"

	"golang.org/x/sys/windows"
)

// An Identity is who a process runs as.
type Identity struct {
	SID      string
	Elevated bool
}

// Self returns this process's identity.
var Self = sync.OnceValues(func() (Identity, error) { return IdentityOf(windows.CurrentProcess()) })

// IdentityOf needs the right PROCESS_QUERY_LIMITED_INFORMATION.
func IdentityOf(process windows.Handle) (Identity, error) {
	var token windows.Token
	if err := windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token); err != nil {
		return Identity{}, err
	}
	defer token.Close()
	user, err := token.GetTokenUser()
	if err != nil {
		return Identity{}, err
	}
	return Identity{user.User.Sid.String(), token.IsElevated()}, nil
}
