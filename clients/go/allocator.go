package idgen

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Allocator hands out IDs from memory, and fetches more in the background when half of them are used. It is safe for
// any number of goroutines.
type Allocator struct {
	fetch func() (*batch, error)
	// True if the batches are lists of IDs that expire. Otherwise they are segments, and Next does not read the clock.
	ages   bool
	maxAge time.Duration
	// Callers take IDs from the current batch with no lock. Replacing the batch needs the lock.
	current atomic.Pointer[batch]

	lock  sync.Mutex
	ahead *fetching
}

// batch has the IDs of one fetch. They are in list, or else they are the numbers from first on.
type batch struct {
	list        []int64
	first, size int64
	// The caller that gets this index starts the next fetch. It is stored so that Next need not calculate it for each ID.
	middle int64
	// The value of clock() when the batch was requested.
	asked time.Duration
	// The padding gives taken a cache line of its own. Otherwise each add would slow down the other cores' reads of the
	// fields above.
	_ [64]byte
	// Each caller gets an index of its own by adding 1. The count goes past size when the batch is used up.
	taken atomic.Int64
	_     [64]byte
}

type fetching struct {
	done  chan struct{}
	batch *batch
	err   error
}

var loaded = time.Now()

// clock reads only the monotonic clock. time.Now would read the wall clock too.
func clock() time.Duration { return time.Since(loaded) }

func consecutive(name string, step, first, last int64) (*batch, error) {
	if last-first+1 != step {
		return nil, fmt.Errorf("the generator %s must have INCREMENT 1 for a segment allocator", name)
	}
	return &batch{first: first, size: step, middle: (step - 1) / 2}, nil
}

func batchOf(ids []int64, asked time.Duration) *batch {
	size := int64(len(ids))
	return &batch{list: ids, size: size, middle: (size - 1) / 2, asked: asked}
}

// Next returns one ID. It waits only if the IDs in memory are used up or too old, and the next fetch has not finished.
func (a *Allocator) Next(ctx context.Context) (int64, error) {
	// Nearly every ID of a segment takes this shortcut. The loop in takeOrWait gives the same IDs, but takes half as long
	// again, because it saves registers for the calls that it may make.
	if b := a.current.Load(); b != nil && !a.ages {
		if index := b.claim(); index == b.middle {
			return a.idAt(b, index), nil
		} else if index < b.size {
			return b.first + index, nil
		}
	}
	return a.takeOrWait(ctx)
}

func (a *Allocator) takeOrWait(ctx context.Context) (int64, error) {
	var began time.Duration
	if a.ages {
		began = clock()
	}
	for {
		b := a.current.Load()
		if b != nil && !(a.ages && began-b.asked > a.maxAge) {
			if index := b.claim(); index < b.size {
				return a.idAt(b, index), nil
			}
		}
		if pending := a.replace(b); pending != nil {
			if err := pending.wait(ctx); err != nil {
				return 0, err
			}
		}
	}
}

// idAt returns the ID at an index that the caller has claimed. In the middle of the batch, it starts the next fetch.
func (a *Allocator) idAt(b *batch, index int64) int64 {
	if index == b.middle {
		a.fetchAfter(b)
	}
	if b.list != nil {
		return b.list[index]
	}
	return b.first + index
}

// claim returns an index that no other caller gets. An index of size or more means that the batch is used up.
func (b *batch) claim() int64 { return b.taken.Add(1) - 1 }

// fetchAfter starts to fetch the batch that follows b, unless another caller has already done so.
func (a *Allocator) fetchAfter(b *batch) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if a.current.Load() == b && a.ahead == nil {
		a.start()
	}
}

// replace makes the next batch current in place of old. If that batch has not arrived, it returns the fetch to wait for.
func (a *Allocator) replace(old *batch) *fetching {
	a.lock.Lock()
	defer a.lock.Unlock()
	if a.current.Load() != old {
		return nil
	}
	if a.ahead == nil {
		return a.start()
	}
	select {
	case <-a.ahead.done:
	default:
		return a.ahead
	}
	if a.ahead.err != nil {
		return a.start()
	}
	a.current.Store(a.ahead.batch)
	a.ahead = nil
	return nil
}

func (f *fetching) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-f.done:
		return f.err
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
