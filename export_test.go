package handoff

// WithoutRings makes n offer no rings, like a client whose language has no atomics.
func WithoutRings(n *Node) { n.opts.Features = 0 }
