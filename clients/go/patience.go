package idgen

import (
	"context"
	"sync/atomic"
	"time"
)

// sharedTimer gives one timer to all calls that begin at about the same time. A timer for each call costs about a
// tenth of the call's time.
type sharedTimer struct {
	latest atomic.Pointer[expiry]
}

// expiry is a context that ends at a fixed time. It is never cancelled earlier, because several calls use it.
type expiry struct {
	context.Context
	at time.Time
	// Kept only to show `go vet` that it is not forgotten.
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
	latest, tooLate := t.latest.Load(), deadline.Add(patience/100)
	if latest == nil || latest.at.Before(deadline) || latest.at.After(tooLate) {
		latest = &expiry{at: tooLate}
		latest.Context, latest.cancel = context.WithDeadline(context.Background(), tooLate)
		t.latest.Store(latest)
	}
	return withValues{latest.Context, ctx}, func() {}
}
