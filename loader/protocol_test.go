package loader

import (
	"bytes"
	"errors"
	"testing"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/testenv"
)

func TestMessagesAreAsRecorded(t *testing.T) {
	golden := testenv.GoldenWire(t)
	failure := failedAnswer(7, fault.New(handoff.ErrNoSpace, "full"), "stack")
	failure.flags = spentFlag
	if !bytes.Equal(encodeTask(7, 3, []byte("data")), golden["task"]) || !bytes.Equal(failure.appendTo(nil), golden["answer-failed"]) {
		t.Error("the encoding has changed")
	}
	a, _ := parseAnswer(golden["answer-failed"])
	if e := a.taskError(3); e.Message != "full" || e.Stack != "stack" || !errors.Is(e, handoff.ErrNoSpace) {
		t.Errorf("the answer reads as %#v", e)
	}
}

func FuzzMessages(f *testing.F) {
	for _, name := range []string{"task", "answer-failed"} {
		f.Add(testenv.GoldenWire(f)[name])
	}
	f.Fuzz(func(t *testing.T, meta []byte) {
		if serial, task, err := parseTask(handoff.Message{Meta: meta}); err == nil && !bytes.Equal(encodeTask(serial, task.Index, task.Data), meta) {
			t.Errorf("%x reads as the task %d, %+v", meta, serial, task)
		}
		if a, err := parseAnswer(meta); err == nil && (!bytes.Equal(a.appendTo(nil), meta) || a.taskError(0).Error() == "") {
			t.Errorf("%x reads as the answer %+v", meta, a)
		}
	})
}
