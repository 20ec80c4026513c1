package loader

import (
	"encoding/binary"
	"strings"

	"github.com/handoff/handoff"
	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/internal/wire"
)

// docs/protocol.md specifies what is in this file.

const (
	envVariable = "HANDOFF_WORKER"

	taskHeaderLen   = 16
	resultHeaderLen = 10
	maxResultMeta   = wire.MaxMeta - resultHeaderLen

	// spentFlag asks for the worker to be replaced.
	spentFlag = 1
)

func encodeTask(serial uint64, index int, data []byte) []byte {
	meta := binary.LittleEndian.AppendUint64(make([]byte, 0, taskHeaderLen+len(data)), serial)
	return append(binary.LittleEndian.AppendUint64(meta, uint64(index)), data...)
}

// parseTask releases m.
func parseTask(m handoff.Message) (serial uint64, task Task, err error) {
	defer m.Release()
	if len(m.Meta) < taskHeaderLen {
		return 0, task, wire.Garbage("a task has only %d bytes", len(m.Meta))
	}
	task = Task{Index: int(binary.LittleEndian.Uint64(m.Meta[8:])), Data: m.Meta[taskHeaderLen:]}
	for _, b := range m.Buffers {
		task.Data = append(task.Data, b.Bytes()...)
	}
	return binary.LittleEndian.Uint64(m.Meta), task, nil
}

// An answer is the meta of a result.
type answer struct {
	serial uint64
	status fault.Status
	flags  byte
	body   []byte // the task's own meta, or else an error's message, a NUL and its stack
}

func (a answer) appendTo(dst []byte) []byte {
	return append(append(binary.LittleEndian.AppendUint64(dst, a.serial), byte(a.status), a.flags), a.body...)
}

func parseAnswer(meta []byte) (answer, error) {
	if len(meta) < resultHeaderLen {
		return answer{}, wire.Garbage("a result has only %d bytes", len(meta))
	}
	return answer{binary.LittleEndian.Uint64(meta), fault.Status(meta[8]), meta[9], meta[resultHeaderLen:]}, nil
}

func failedAnswer(serial uint64, err error, stack string) answer {
	const half = maxResultMeta/2 - 1
	status, _ := fault.Encode(err)
	message := strings.ReplaceAll(err.Error(), "\x00", "?")
	return answer{serial: serial, status: status, body: []byte(message[:min(len(message), half)] + "\x00" + stack[:min(len(stack), half)])}
}

func (a answer) taskError(index int) *TaskError {
	message, stack, _ := strings.Cut(strings.ToValidUTF8(string(a.body), ""), "\x00")
	return &TaskError{Index: index, Message: message, Stack: stack, kind: a.status.Kind()}
}
