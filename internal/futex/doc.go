// Package futex lets a thread sleep on a word of shared memory until another
// process wakes it. Only the low 32 bits of the word count.
package futex
