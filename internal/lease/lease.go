// Package lease expires the handles that nobody imports.
//
// It counts looks rather than reading a clock. A process that is stopped, or a
// machine that sleeps, loses at most one look however long the pause lasts.
package lease

import "time"

const (
	looksPerLease = 8

	// A ticket expires at this look: after 10 to 11 eighths of a lease, which
	// leaves two eighths for pauses and five for late timers.
	lastLook = 11
)

// Pulse must yield a value for each look, if it is set before the first Watch.
// A strategy plugin feeds it from its host, so that a pause of the host counts
// as one of the receiver.
var Pulse chan struct{}

// Watch calls expire for each ticket that list has been returning for longer
// than lease, until stop is called. Stop waits for the watch to end.
func Watch(lease time.Duration, list func() []string, expire func(ticket string)) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		var looks map[string]int
		for {
			select {
			case <-quit:
				return
			case <-time.After(lease / looksPerLease): // a ticker would fire twice after a pause
			}
			if Pulse != nil {
				select {
				case <-quit:
					return
				case <-Pulse:
				}
			}
			looks = age(looks, list(), expire)
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// age counts one more look at each of tickets, and forgets all others.
func age(looks map[string]int, tickets []string, expire func(string)) map[string]int {
	next := make(map[string]int, len(tickets))
	for _, ticket := range tickets {
		if next[ticket] = looks[ticket] + 1; next[ticket] >= lastLook {
			expire(ticket)
		}
	}
	return next
}
