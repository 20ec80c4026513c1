package stage

import (
	"reflect"
	"sync"
)

// A table keeps a player's objects under numbers that the director can quote.
type table[T any] struct {
	mu    sync.Mutex
	last  int
	items map[int]T
}

func (t *table[T]) add(item T) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.items == nil {
		t.items = make(map[int]T)
	}
	t.last++
	t.items[t.last] = item
	return t.last
}

func (t *table[T]) get(id int) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.items[id]
}

func (t *table[T]) take(id int) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.items, id)
	return t.items[id]
}

func (t *table[T]) takeAll() map[int]T {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { t.items = nil }()
	return t.items
}

func addressOf(data []byte) uintptr { return reflect.ValueOf(data).Pointer() }
