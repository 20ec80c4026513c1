// Package procdir gives an instance on Unix a directory that does not outlive
// its process.
//
// Under <parent>/handoff-<uid>/ each instance has a directory on which it holds
// an exclusive flock. The kernel drops the lock when the process dies, and
// only then, so an unlocked directory is dead and anyone may sweep it. Everyone
// but the owner probes with a shared lock, so that one probe never makes a dead
// directory look alive to another. For the case that nobody comes to sweep, a
// reaper process removes the directory when its owner dies.
package procdir
