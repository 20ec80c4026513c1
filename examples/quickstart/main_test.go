package main

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/handoff/handoff/internal/testenv"
)

func TestMain(m *testing.M) { testenv.MainOr(m, main) }

func TestChildHashesTheFile(t *testing.T) {
	for _, content := range []string{"", "some bytes"} {
		out := testenv.RunMain(t, testenv.WriteFile(t, "input", content))
		testenv.Mentions(t, out, fmt.Sprintf("%x", sha256.Sum256([]byte(content))), fmt.Sprint(len(content), " bytes"))
	}
}
