package conformance

import "github.com/handoff/handoff/internal/stage"

// A testCase passes if its script does, and if nothing is left once the
// survivors have released and closed everything.
type testCase struct {
	name, rules string
	script      func(*stage.Stage)
}

func allCases() []testCase {
	return append([]testCase{
		{"S1/sizes", "S1", exactSizes},
		{"S1/above-4GiB", "S1", above4GiB},
		{"S1/zeroed", "S1", zeroed.Alone},
		{"S1/bad-arguments", "S1 S10", badArguments.Alone},
		{"S1/reserved", "S1", reserved},
		{"S1/impossible-size", "S1", impossibleSize},
		{"S1/small-shm", "S1 S10", smallShm},
		{"S1/small-cgroup", "S1", smallCgroup},
		{"S2/exporter-releases", "S2", exporterLeaves(func(seg stage.Segment) { seg.Release() })},
		{"S2/exporter-closes", "S2", exporterLeaves(func(seg stage.Segment) { seg.Holder.Finish() })},
		{"S2/many-in-flight", "S2 S3", manyInFlight},
		{"S3/once", "S3", importsOnce},
		{"S3/racing-imports", "S3 S10", racingImports.Alone},
		{"S3/wrong-receiver", "S3", wrongReceiver},
		{"S3/to-itself", "S3", toItself},
		{"S3/fan-out", "S3 S5", fanOut},
		{"S3/onward", "S3", onward},
		{"S4/receiver-closes", "S4", receiverCloses},
		{"S4/lease-ends", "S4", leaseEnds},
		{"S4/pause", "S4 S5", pauseKeepsLease},
		{"S5/release-order", "S5", releaseOrder},
		{"S5/steady-state", "S5", steadyState},
		{"S5/pid-namespaces", "S5", pidNamespaces},
		{"S5/network-namespaces", "S5 S10", networkNamespaces},
		{"S5/names-deleted", "S5 S6 S10", namesDeleted},
		{"S6/close-keeps-mappings", "S6", closeKeepsMappings},
		{"S6/garbage-collection", "S6", bytesOutliveSegments},
		{"S6/second-calls", "S6", secondCalls.Alone},
		{"S6/foreign-segments", "S6 S8", foreignSegments.Alone},
		{"S7/read-only", "S7", readOnly},
		{"S7/read-write", "S7", readWrite},
		{"S8/forged-text", "S8", forgedText},
		{"S8/shrunk-object", "S8", shrunkObject},
		{"S8/swapped-names", "S8", swappedNames},
		{"S9/other-user", "S9", otherUser},
		{"S9/allow-uids", "S9", allowUIDs},
		{"S9/inheritance", "S9", inheritance},
		{"S9/random-names", "S9", randomNames.Alone},
		{"S10/ended-context", "S10", endedContext.Alone},
		{"S10/cancelled-create", "S10", cancelledCreate.Alone},
		{"S10/stopped-receiver", "S10", stoppedReceiver},
		{"S10/tagged-churn", "S10", taggedChurn.Alone},
		{"S10/close-during-calls", "S10 S5", closeDuringCalls.Alone},
		{"S10/no-descriptors", "S10", noDescriptors},
		{"S10/read-only-shm", "S10", readOnlyShm},
		{"S10/odd-directories", "S10 S5", oddDirectories},
		{"S11/anyone", "S11", anyone},
		{"N3/sender-killed", "N3 N4", senderEnds(true)},
		{"N3/sender-closes", "N3 N4", senderEnds(false)},
		{"N4/disconnected-holder", "N4 N5", disconnectedHolder},
		{"N4/forwarder-killed", "N4 N5", forwarderEnds(true)},
		{"N4/forwarder-hangs-up", "N4 N5", forwarderEnds(false)},
		{"N5/consumers-killed", "N5", consumersKilled},
		{"death/storm", "S2 S5 S10", storm},
	}, deathMatrix()...)
}
