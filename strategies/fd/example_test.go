//go:build unix

package fd_test

import (
	"fmt"
	"log"
	"time"

	"github.com/handoff/handoff/strategies/fd"
)

func ExampleOpen() {
	s, err := fd.Open(fd.Options{Lease: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Name())
	// Output: file_descriptor
}
