package stage

import (
	"errors"
	"os/exec"
)

// AsStranger would start a player as a second user.
var AsStranger = Setting{"a second user", func(*exec.Cmd) error { return errors.New("that takes a password on Windows") }}

// LimitDescriptors fails.
func LimitDescriptors(uint16) error { return errors.New("handles have none that can be lowered") }
