// Package mapping reserves shared memory and maps it into this process.
//
// The OS cannot map zero bytes, so an empty segment is an empty slice with no
// mapping behind it.
package mapping
