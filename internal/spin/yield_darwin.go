package spin

// yieldCPU does nothing: without cgo, macOS offers no supported way to yield.
func yieldCPU() {}
