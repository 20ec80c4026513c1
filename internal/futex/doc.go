// Package futex lets a thread sleep on a word of shared memory until another
// process wakes it. Only the word's first four bytes count.
package futex
