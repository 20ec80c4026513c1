package loader

import (
	"os"
	"os/exec"
)

// Windows has no lifeline, and closing a nil file does nothing.
func addLifeline(*exec.Cmd) (theirs, ours *os.File, err error) { return nil, nil, nil }

func dropLifeline() {}
