// Package procgroup starts a child in a process group of its own, where Ctrl-C
// at the terminal does not reach it, and where it can be killed together with
// what it has started.
package procgroup
