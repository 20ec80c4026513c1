//go:build unix

package fd

var OpenUnlinked = openUnlinked
