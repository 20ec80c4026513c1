package stream

import "io"

// blocking is false: a file that accepts deadlines here also obeys them.
func blocking(io.Writer) bool { return false }

// tryWriter returns nil: an overlapped write cannot be tried without waiting.
func tryWriter(io.Writer) func([]byte) int { return nil }

// ignoreSIGPIPE has nothing to do.
func ignoreSIGPIPE(io.Writer) (restore func()) { return func() {} }
