//go:build !linux

package spin

// moveAside leaves the placing of threads to the OS.
func moveAside() {}
