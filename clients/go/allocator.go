package idgen

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Allocator hands out IDs from memory, and fetches more in the background when half of them are used. It is safe for
// any number of goroutines.
type Allocator struct {
	fetch func() (*batch, error)
	// True if batches expire. Otherwise Next does not read the clock.
	ages bool

	lock  sync.Mutex
	batch *batch
	ahead *fetching
}

type batch struct {
	at          func(index int64) int64
	size, taken int64
	expires     time.Time
}

type fetching struct {
	done  chan struct{}
	batch *batch
	err   error
}

func consecutive(name string, step, first, last int64) (*batch, error) {
	if last-first+1 != step {
		return nil, fmt.Errorf("the generator %s must have INCREMENT 1 for a segment allocator", name)
	}
	return &batch{at: func(index int64) int64 { return first + index }, size: step}, nil
}

// Next returns one ID. It waits only if the IDs in memory are used up or too old, and the next fetch has not finished.
func (a *Allocator) Next(ctx context.Context) (int64, error) {
	var began time.Time
	if a.ages {
		began = time.Now()
	}
	for {
		id, pending := a.take(began)
		if pending == nil {
			return id, nil
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-pending.done:
		}
		if pending.err != nil {
			return 0, pending.err
		}
	}
}

// take returns an ID that had not expired when the call began, or else the fetch to wait for.
func (a *Allocator) take(began time.Time) (int64, *fetching) {
	a.lock.Lock()
	defer a.lock.Unlock()
	for {
		if b := a.batch; b != nil && b.taken < b.size && !(a.ages && began.After(b.expires)) {
			b.taken++
			if a.ahead == nil && b.size-b.taken <= b.size/2 {
				a.start()
			}
			return b.at(b.taken - 1), nil
		}
		if a.ahead == nil {
			return 0, a.start()
		}
		select {
		case <-a.ahead.done:
		default:
			return 0, a.ahead
		}
		if a.ahead.err != nil {
			return 0, a.start()
		}
		a.batch, a.ahead = a.ahead.batch, nil
	}
}

func (a *Allocator) start() *fetching {
	ahead := &fetching{done: make(chan struct{})}
	a.ahead = ahead
	go func() {
		defer close(ahead.done)
		ahead.batch, ahead.err = a.fetch()
	}()
	return ahead
}
