package filesystem_test

import (
	"fmt"
	"log"
	"time"

	"github.com/handoff/handoff/strategies/filesystem"
)

func ExampleOpen() {
	s, err := filesystem.Open(filesystem.Options{Lease: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Name())
	// Output: file_system
}
