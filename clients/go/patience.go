package idgen

import (
	"context"
	"sync/atomic"
	"time"
)

// sharedTimer gives one timer to all calls that begin at about the same time. A timer for each call costs about a
// tenth of the call's time.
type sharedTimer struct {
	current atomic.Pointer[expiry]
}

// expiry is a context that ends at a fixed time. It is never cancelled earlier, because several calls use it.
type expiry struct {
	context.Context
	at time.Time
	// Never called. `go vet` rejects code that discards the cancel function of a context.
	cancel context.CancelFunc
}

// withValues ends with its Context, but has the values of the caller's context, such as a trace.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any { return c.values.Value(key) }

// limit returns a context that ends with ctx, or when patience has passed. That can be up to 1% of patience late.
func (t *sharedTimer) limit(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	deadline := time.Now().Add(patience)
	if own, has := ctx.Deadline(); has && own.Before(deadline) {
		return ctx, func() {}
	}
	if ctx.Done() != nil {
		// The caller can cancel this call, so it needs a context of its own.
		return context.WithDeadline(ctx, deadline)
	}
	// The current timer is used only if it ends between this call's deadline and 1% after it.
	shared, latestEnd := t.current.Load(), deadline.Add(patience/100)
	if shared == nil || shared.at.Before(deadline) || shared.at.After(latestEnd) {
		shared = &expiry{at: latestEnd}
		shared.Context, shared.cancel = context.WithDeadline(context.Background(), latestEnd)
		t.current.Store(shared)
	}
	return withValues{shared.Context, ctx}, func() {}
}
