package external

import (
	"errors"
	"os"
	"sync"

	"github.com/handoff/handoff/internal/fault"
	"github.com/handoff/handoff/strategy"
)

// An acquisition is a Create or an Import. If it succeeds, the plugin holds a
// segment and has sent its object; mapAs or discard must then dispose of both.
type acquisition struct {
	*call
	driver *driver
	object func() (object, error)
}

// errObjectLost means that the kernel dropped a descriptor for want of room, so
// that no further try can succeed.
var errObjectLost = errors.New("the segment is lost")

func (d *driver) acquire(method string, in request) *acquisition {
	c := d.start(method, in)
	return &acquisition{c, d, sync.OnceValues(func() (object, error) { return d.objects.take(c.number) })}
}

func (a *acquisition) mapAs(ours strategy.Access) (memory, error) {
	if a.reply.Size < 0 || a.reply.Access > strategy.ReadWrite {
		return memory{}, fault.Invalid("the plugin gave the size %d and the access %d", a.reply.Size, a.reply.Access)
	}
	o, err := a.object()
	if err != nil {
		return memory{}, err
	}
	mem, err := o.mapAs(a.reply.Size, ours)
	if err != nil {
		return memory{}, err
	}
	o.close()
	return memory{Bytes: mem, Access: a.reply.Access, Ref: remote{a.driver, a.number}}, nil
}

func (a *acquisition) discard() {
	if <-a.done; a.err == nil {
		if o, err := a.object(); err == nil {
			o.close()
		}
		_ = remote{a.driver, a.number}.Close()
	}
}

// An objectReader sorts out the objects of concurrent calls.
type objectReader struct {
	mu      sync.Mutex
	conn    *os.File
	arrived map[uint64]object
}

// take does not wait, since the object of a call is sent before its reply.
func (r *objectReader) take(call uint64) (object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		if o, ok := r.arrived[call]; ok {
			delete(r.arrived, call)
			return o, nil
		}
		number, o, err := receiveObject(r.conn)
		if err != nil {
			return o, fault.New(strategy.ErrPeerGone, "receive the memory from the plugin: %w", err)
		}
		r.arrived[number] = o
	}
}

// discardAll follows the closing of conn. An object is left over if it was read on
// the way to another, and the reply to its own call never came.
func (r *objectReader) discardAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.arrived {
		o.close()
	}
	clear(r.arrived)
}
