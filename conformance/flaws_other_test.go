//go:build !linux

package conformance_test

var platformFlaws []flaw
