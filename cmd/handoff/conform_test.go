package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func TestConformReportsInEveryFormat(t *testing.T) {
	testenv.NeedProbes(t)
	mentions(t, handoffCommand(t, "conform", "--run", "S3/once").ends(0), "S3/once", "file_system", "pass")

	path := filepath.Join(testenv.TempDir(t), "junit.xml")
	out := handoffCommand(t, "conform", "--strategy", "file_system", "--run", "S7", "--seed", "7", "--json", "--junit", path).ends(0)
	mentions(t, out, `"case": "S7/read-only"`, `"outcome": "pass"`, `"seed": 7`)
	data, err := os.ReadFile(path)
	ok(t, err)
	var junit struct {
		Cases []struct{} `xml:"testsuite>testcase"`
	}
	if ok(t, xml.Unmarshal(data, &junit)); len(junit.Cases) != 2 {
		t.Errorf("the report does not have two cases:\n%s", data)
	}
}

func TestConformFailsWithTheCommandToRepeat(t *testing.T) {
	testenv.NeedProbes(t)
	c := handoffCommand(t, "conform", "--strategy", "file_system", "--run", "S3/once")
	c.Env = append(c.Env, "HANDOFF_TIME_SCALE=0.000001") // no case can pass
	mentions(t, c.ends(exitFailure, "1 of 1 cases failed"), "expected:", "found:", "handoff conform --strategy file_system")
}
