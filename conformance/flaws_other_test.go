//go:build !linux && !windows

package conformance_test

var platformFlaws []flaw
