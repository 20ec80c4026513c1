package conformance_test

import (
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/handoff/handoff/config"
	"github.com/handoff/handoff/conformance"
)

// The program must have called ServeIfChild first.
func ExampleRun() {
	findings, err := conformance.Run(context.Background(), config.Config{}, conformance.Options{Run: regexp.MustCompile("^S7/")})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range findings {
		fmt.Println(f.Case, "failed:", f.Outcome == conformance.Fail)
	}
	// Output:
	// S7/read-only failed: false
	// S7/read-write failed: false
}
