// Package token makes the random names of instances, tickets and files.
package token

import (
	"crypto/rand"
	"encoding/hex"
)

// Len is the length of a token: 128 bits in lower-case hexadecimal.
const Len = 32

// New returns a fresh token.
func New() string {
	var bits [Len / 2]byte
	rand.Read(bits[:])
	return hex.EncodeToString(bits[:])
}

// Valid reports whether s is a token, and so is safe as part of a path.
func Valid(s string) bool {
	for _, c := range []byte(s) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(s) == Len
}
